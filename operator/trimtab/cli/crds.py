"""`trimtab crds`."""

import click


@click.command("crds")
def command() -> None:
    """Print the CustomResourceDefinitions.

    Install them with: trimtab crds | kubectl apply --server-side -f -
    """
    import yaml

    from trimtab.api.crds import crds

    click.echo(yaml.safe_dump_all(crds(), explicit_start=True, sort_keys=False), nl=False)
