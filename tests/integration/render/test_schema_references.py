import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.charts import chart
from trimtab.errors import Failure


class Schemas(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = json.dumps(self.server.documents[self.path]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Schemas) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.asked, server.documents = [], {"/port.json": {"type": "integer"}}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def with_schema(address, where="root", **keywords):
    files = {
        "values.schema.json": json.dumps({"properties": {"port": {"$ref": address}}, **keywords})
    }
    return chart(files if where == "root" else {"charts/sub.tgz": chart(files, name="sub")})


async def test_a_remote_schema_is_fetched_and_enforced(render, server):
    archive = with_schema(f"{server.url}/port.json")

    assert (await render(archive, {"port": 80}))["config"] == {"port": 80}
    with pytest.raises(Failure, match="got string, want integer"):
        await render(archive, {"port": "http"})


@pytest.mark.parametrize("where", ["root", "subchart"])
async def test_no_remote_schemas_refuses_before_any_request(render, server, where):
    archive = with_schema(f"{server.url}/port.json", where)

    with pytest.raises(Failure, match=f"{server.url}/port.json.*--no-remote-schemas"):
        await render(archive, options={"no_remote_schemas": True})

    await render(archive, options={"no_remote_schemas": True}, skip_schema_validation=True)
    assert server.asked == []


@pytest.mark.parametrize("where", ["root", "subchart"])
@pytest.mark.parametrize("spelling", ["file://{}", "{}", "..{}"])
async def test_a_file_outside_the_chart_is_always_refused(render, tmp_path, spelling, where):
    (tmp_path / "private.json").write_text("{}")

    with pytest.raises(Failure, match=r"private\.json, which is outside the chart"):
        await render(with_schema(spelling.format(tmp_path / "private.json"), where))


async def test_references_within_the_schema_need_no_network(render):
    archive = with_schema(
        "#/definitions/port",
        definitions={"port": {"type": "integer"}},
        **{"$schema": "http://json-schema.org/draft-07/schema#"},
    )

    with pytest.raises(Failure, match="got string, want integer"):
        await render(archive, {"port": "http"}, options={"no_remote_schemas": True})


async def test_a_remote_schema_may_lead_to_another_but_not_to_a_file(render, server, tmp_path):
    server.documents["/next.json"] = {"$ref": "port.json"}
    server.documents["/sly.json"] = {"$ref": (tmp_path / "private.json").as_uri()}

    with pytest.raises(Failure, match="got string, want integer"):
        await render(with_schema(f"{server.url}/next.json"), {"port": "http"})
    with pytest.raises(Failure, match=r"private\.json, which is outside the chart"):
        await render(with_schema(f"{server.url}/sly.json"))
