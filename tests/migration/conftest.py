import os
from pathlib import Path

import pytest

from tests.support.cluster import start_cluster
from tests.support.flux import install_flux_crds


@pytest.fixture
def flux_bin():
    folder = Path(os.environ.get("FLUX_BIN", ""))
    if not all((folder / name).is_file() for name in ("helm-controller", "source-controller")):
        pytest.fail("set FLUX_BIN to a folder with helm-controller and source-controller")
    return folder.absolute()


@pytest.fixture
def cluster():
    users = {name: ["system:masters"] for name in ("shadow", "successor")}
    with start_cluster(crds=False, audit=True, users=users) as cluster:
        install_flux_crds(cluster)
        yield cluster
