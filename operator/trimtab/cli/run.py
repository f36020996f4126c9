"""`trimtab run`. Flags have Flux's names, and take Go's forms, such as `--flag=false` and `30s`."""

import dataclasses
import hashlib
import re
import socket
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from trimtab.app.controllers import CONTROLLERS
from trimtab.app.settings import Address, LeaseTimes, ProcessSettings
from trimtab.artifacts.limits import MIB, Limits
from trimtab.compat import durations
from trimtab.errors import Failure
from trimtab.runtime.options import FEATURE_GATES, Options

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _controllers(text: str) -> tuple[str, ...]:
    names = set(_items(text))
    if unknown := names - CONTROLLERS.keys():
        known = ", ".join(CONTROLLERS)
        raise ValueError(f"no controller is named {', '.join(sorted(unknown))}; there are {known}")
    if not names:
        raise ValueError("name at least one controller")
    return tuple(name for name in CONTROLLERS if name in names)


def _gates(text: str) -> dict[str, bool]:
    gates = {}
    for item in _items(text):
        name, _, value = (part.strip() for part in item.partition("="))
        if name not in FEATURE_GATES:
            raise ValueError(f"no gate is named {name}; there are {', '.join(FEATURE_GATES)}")
        if value.lower() not in ("true", "false"):
            raise ValueError(f"write {name}=true or {name}=false")
        gates[name] = value.lower() == "true"
    return gates


def _duration(text: str) -> float:
    if (seconds := durations.parse_duration(text)) <= 0:
        raise ValueError("it must be more than zero")
    return seconds


def _duration_or_zero(text: str) -> float:
    if (seconds := durations.parse_duration(text)) < 0:
        raise ValueError("it cannot be negative")
    return seconds


def _size(text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]*)(|Ki|Mi|Gi)", text)
    if not match:
        raise ValueError("write a number of bytes, or a size such as 100Mi")
    return int(match[1]) << 10 * ("", "Ki", "Mi", "Gi").index(match[2])


def _name(text: str) -> str:
    if text and not _NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not a valid Kubernetes name")
    return text


def _manager(text: str) -> str:
    if not text:
        raise ValueError("an empty name would match every field manager")
    return text


def _host(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?", text):
        raise ValueError(f"{text!r} is not a host, with or without a port")
    return text


def _url(text: str) -> str:
    parts = urlsplit(text)
    if text and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
        raise ValueError("it must be an http or https URL")
    return text


def _flag(
    name: str, type_: Any, metavar: str, default: Any, meaning: str, **more: Any
) -> Decorator:
    return click.option(
        name,
        type=type_,
        metavar=metavar,
        default=default,
        show_default=bool(default),
        help=meaning,
        **more,
    )


def _switch(name: str, default: bool, meaning: str) -> Decorator:
    return _flag(name, bool, "[BOOL]", default, meaning, is_flag=False, flag_value=True)


def _limit(name: str, field: str, meaning: str) -> Decorator:
    default = getattr(Limits(), field)
    sized = field.endswith("_size")
    return click.option(
        name,
        field,
        type=_size if sized else click.IntRange(min=1),
        metavar="SIZE" if sized else "N",
        default=f"{default // MIB}Mi" if sized else default,
        show_default=True,
        help=meaning,
    )


def conduct_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The flags that decide what is done with an object, which a plan must know too."""
    flags = (
        _flag(
            "--default-service-account",
            _name,
            "NAME",
            "",
            "The account to act as for an object that names none.",
        ),
        _switch("--no-cross-namespace-refs", False, "Refuse references to other namespaces."),
        _switch("--no-remote-schemas", False, "Refuse charts whose values schema refers to a URL."),
        _flag(
            "--feature-gates",
            _gates,
            "GATE=BOOL,...",
            (),
            f"Turn on any of: {', '.join(FEATURE_GATES)}. All are off by default.",
            multiple=True,
        ),
    )
    for flag in reversed(flags):
        command = flag(command)
    return command


def gates_on(given: Iterable[dict[str, bool]]) -> frozenset[str]:
    gates = {name: on for each in given for name, on in each.items()}
    return frozenset(name for name, on in gates.items() if on)


@click.command("run")
@_flag(
    "--controllers",
    _controllers,
    "NAMES",
    None,
    f"Run only some of: {', '.join(CONTROLLERS)}. By default all run.",
)
@_flag(
    "--namespace",
    _name,
    "NAME",
    None,
    "The operator's own namespace. By default it is the Pod's, or else `default`.",
)
@_switch("--watch-all-namespaces", True, "With false, handle only objects in --namespace.")
@_flag(
    "--watch-label-selector",
    str,
    "SELECTOR",
    "",
    "Handle only the objects that match, as one shard.",
)
@_flag(
    "--concurrent",
    click.IntRange(min=1),
    "N",
    Options.concurrent,
    "Workers for each kind. As many again are in reserve for other namespaces and clusters.",
)
@_switch(
    "--enable-leader-election",
    False,
    "Work only while holding a Lease in --namespace. The chart turns this on.",
)
@_flag(
    "--leader-election-id",
    _name,
    "NAME",
    None,
    "The Lease's name. By default each shard and choice of controllers has its own.",
)
@_flag(
    "--leader-election-lease-duration",
    _duration,
    "DURATION",
    "35s",
    "How long a standby waits after the leader's last renewal, before it takes over.",
)
@_flag(
    "--leader-election-renew-deadline",
    _duration,
    "DURATION",
    "30s",
    "How long the leader goes on without a renewal, before it exits.",
)
@_flag(
    "--leader-election-retry-period",
    _duration,
    "DURATION",
    "5s",
    "How often the leader renews the Lease. A standby looks once a second, whatever this is.",
)
@conduct_flags
@_switch("--shadow", False, "Write nothing: log and export what would be done with each release.")
@_flag(
    "--override-manager",
    _manager,
    "NAME",
    (),
    "Count as drift the fields that a manager whose name begins so has added. May be repeated.",
    multiple=True,
)
@_flag(
    "--requeue-dependency",
    _duration,
    "DURATION",
    "30s",
    "Look at unready dependencies again after this long, if nothing changes sooner.",
)
@_flag(
    "--absence-grace",
    _duration_or_zero,
    "DURATION",
    "60s",
    "How long an input must stay missing before anything is deleted or reinstalled for it.",
)
@_flag("--min-retry-delay", _duration, "DURATION", "500ms", "The first pause after a failure.")
@_flag("--max-retry-delay", _duration, "DURATION", "2m", "The longest pause after a failure.")
@_flag("--metrics-addr", Address.parse, "ADDRESS", "127.0.0.1:8080", "Where to serve /metrics.")
@_flag(
    "--health-addr",
    Address.parse,
    "ADDRESS",
    "127.0.0.1:9440",
    "Where to serve /healthz and /readyz.",
)
@_flag("--storage-addr", Address.parse, "ADDRESS", "127.0.0.1:9090", "Where to serve artifacts.")
@_flag(
    "--storage-adv-addr",
    _host,
    "ADDRESS",
    None,
    "The host in artifact URLs, if not --storage-addr.",
)
@_flag(
    "--storage-path",
    click.Path(file_okay=False, path_type=Path),
    "FOLDER",
    None,
    "Where artifacts are kept, by default in the user's cache. Processes may share it.",
)
@_limit(
    "--storage-max-size",
    "storage_size",
    "The most that stored artifacts may take up. Leave room beside it for files being worked on.",
)
@_limit("--helm-index-max-size", "index_size", "The largest index of a Helm repository.")
@_limit(
    "--helm-chart-max-size",
    "chart_size",
    "The largest chart archive. Unpacked, with its subcharts, it may be ten times that.",
)
@_limit("--helm-chart-file-max-size", "chart_file_size", "The largest file in a chart.")
@_limit(
    "--artifact-max-size",
    "artifact_size",
    "The largest other layer, Git fetch or artifact, both packed and unpacked.",
)
@_limit("--artifact-max-files", "files", "The most files and folders in an artifact.")
@_limit("--artifact-max-depth", "depth", "The deepest nesting of folders in an artifact.")
@_flag("--events-addr", _url, "URL", "", "Also post events to this notification-controller.")
@_flag(
    "--removal-binding",
    _name,
    "NAME",
    "",
    "The ClusterRoleBinding to hold on to, should it be deleted together with the CRDs.",
)
@click.option(
    "--log-level",
    type=click.Choice(["trace", "debug", "info", "error"]),
    default="info",
    show_default=True,
    help="The least severe lines to log. The level `error` includes warnings.",
)
@click.option(
    "--log-encoding",
    type=click.Choice(["json", "console"]),
    default="json",
    show_default=True,
    help="The format of log lines.",
)
def command(log_level: str, log_encoding: str, health_addr: Address, **flags: Any) -> None:
    """Run the operator, on the cluster of KUBECONFIG or of the Pod's account."""
    from trimtab.app import probes

    # Before any other import: see that module.
    answers = probes.serve(health_addr)

    import asyncio
    import logging

    _import_kopf_alone()
    from trimtab.app import logs, process

    settings = _settings(flags)
    logs.configure(log_level, log_encoding)
    try:
        asyncio.run(process.run(settings, answers))
    except Failure:
        raise
    except Exception:
        logging.getLogger(__name__).exception("The operator failed")
        raise SystemExit(1) from None


def _import_kopf_alone() -> None:
    """Kopf imports kubernetes-asyncio if it can. That is a third of the start, and unused here."""
    hidden = {"kubernetes_asyncio"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import kopf  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]


def _settings(flags: dict[str, Any]) -> ProcessSettings:
    from trimtab import programs
    from trimtab.kube.connection import pod_namespace

    if flags["min_retry_delay"] > flags["max_retry_delay"]:
        raise click.UsageError("--min-retry-delay is longer than --max-retry-delay")
    times = LeaseTimes(*(flags.pop(f"leader_election_{name}") for name in LeaseTimes._fields))
    if times.renew_deadline >= times.lease_duration:
        raise click.UsageError(
            "--leader-election-renew-deadline must be shorter than "
            "--leader-election-lease-duration, or two replicas could lead at once"
        )
    if times.retry_period >= times.renew_deadline:
        raise click.UsageError(
            "--leader-election-retry-period must be shorter than --leader-election-renew-deadline"
        )
    storage: Address = flags["storage_addr"]
    flags["feature_gates"] = gates_on(flags["feature_gates"])
    if flags["shadow"]:
        # The chart sets these flags, but each leads to a write, which shadow mode never makes.
        flags |= {"enable_leader_election": False, "removal_binding": "", "events_addr": ""}
    defaults = {
        "controllers": tuple(CONTROLLERS),
        "namespace": pod_namespace(),
        "leader_election_id": _lease_name(flags["watch_label_selector"], flags["controllers"]),
        "storage_path": programs.cache_directory() / "storage",
        "storage_adv_addr": str(
            storage._replace(host=socket.gethostname()) if storage.is_wildcard else storage
        ),
    }
    flags |= {name: value for name, value in defaults.items() if not flags[name]}
    limits = {field.name: flags.pop(field.name) for field in dataclasses.fields(Limits)}
    flags["limits"] = Limits(**limits)
    fields = {field.name for field in dataclasses.fields(Options)} & flags.keys()
    options = Options(**{name: flags.pop(name) for name in fields})
    return ProcessSettings(options=options, lease_times=times, **flags)


def _lease_name(selector: str, chosen: tuple[str, ...] | None) -> str:
    some = chosen if chosen and len(chosen) < len(CONTROLLERS) else ()
    if not selector and not some:
        return "trimtab"
    share = ",".join([*sorted(some), *sorted(_items(selector))])
    return f"trimtab-{hashlib.sha256(share.encode()).hexdigest()[:10]}"
