"""The one kind of exception that is meant for users: it ends up in a condition or on a terminal."""


class Failure(Exception):
    """Something went wrong, with the condition reason that reports it.

    A permanent failure cannot pass until its input changes, so it is not retried. The message
    names the cause and never holds a value from a Secret.
    """

    def __init__(self, reason: str, message: str, *, permanent: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.permanent = permanent

    def __reduce__(self) -> tuple[object, ...]:
        # Failures cross from worker processes, and subclasses have constructors of their own.
        return (_restore, (type(self), self.__dict__))


def _restore(kind: type[Failure], state: dict[str, object]) -> Failure:
    failure = kind.__new__(kind, state["message"])
    failure.__dict__.update(state)
    return failure
