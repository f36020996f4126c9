"""Files that nobody has read get neither the cluster's Secrets nor local files out of a plan."""

import pytest

from tests.support.charts import chart, write_chart
from tests.support.manifests import helm_release, helm_repository, secret
from tests.support.plans import plan, shown
from tests.support.websites import Website

LOGIN = {"secretRef": {"name": "login"}}
DATA = {"username": "me", "password": "hunter2"}


@pytest.fixture
def mirror(app, cluster, ns):
    """Another server with the charts of a repository that signs in."""
    app.charts.add(chart())
    cluster.apply(secret("login", DATA), ns)
    cluster.apply(helm_repository(app.charts.url, **LOGIN), ns)
    with Website(lambda request: app.charts.files.get(request.path.lstrip("/"), 404)) as site:
        yield site


def test_a_secret_of_the_cluster_goes_only_where_it_goes_already(app, cluster, ns, mirror):
    moved = helm_repository(mirror.url, **LOGIN)
    lenient = helm_repository(app.charts.url, passCredentials=True, **LOGIN)
    for files in ([moved], [moved, secret("login", {"other": "key"})], [lenient]):
        if len(files) == 2:
            # Another manager's keys stay when the file is applied.
            cluster.patch("Secret", ns, "login", {"stringData": {"password": "rotated"}})
        (refused,) = plan(cluster, ns, helm_release(), *files, status=2)
        assert "put the Secret in the files" in refused["summary"]
    assert not mirror.requests

    twin = helm_repository(app.charts.url, **LOGIN) | {"metadata": {"name": "twin"}}
    plan(cluster, ns, helm_release(repository="twin"), twin, status=1)
    plan(cluster, ns, helm_release(), moved, secret("login", DATA), status=1)
    assert mirror.requests


def test_a_dependency_is_lent_no_secret_either(cluster, ns, mirror, tmp_path):
    needs = [{"name": "app", "version": "1.0.0", "repository": mirror.url}]
    flags = ["app", "--chart", str(write_chart(tmp_path / "top", name="top", dependencies=needs))]

    said = shown(cluster, ns, helm_release(), helm_repository(mirror.url, **LOGIN), flags=flags)

    assert "put the Secret in the files" in said and not mirror.requests


def test_values_files_of_a_local_chart_stay_in_its_work_tree(cluster, ns, tmp_path):
    folder = write_chart(tmp_path / "tree" / "app")
    (tmp_path / "tree" / ".git").mkdir()
    (tmp_path / "tree" / "near.yaml").write_text("a: 1")
    (tmp_path / "far.yaml").write_text("a: 2")
    (folder / "link.yaml").symlink_to(tmp_path / "far.yaml")

    def said(path, name):
        release = helm_release()
        release["spec"]["chart"]["spec"] |= {"chart": path, "valuesFiles": [name]}
        release["spec"]["chart"]["spec"]["sourceRef"]["kind"] = "GitRepository"
        return shown(cluster, ns, release, flags=["app", "--chart", str(folder)])

    assert "is outside" in said("deeper/app", "far.yaml")
    assert "is outside" in said("app", "app/link.yaml")
    (folder / "link.yaml").unlink()
    assert "no values file found" in said("app", "../far.yaml")
    assert "1 to create" in said("app", "near.yaml")
