import http.server
import json
import threading

import pytest

from axis_jax.tabletop.task import read_task


@pytest.fixture
def server():
    """Speaks OpenAI's chat protocol on loopback, giving `answers` in turn and keeping the `requests`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def reply(self, body):
            self.send_response(200 if self.headers["Authorization"] == "Bearer secret" else 401)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.reply({"data": [{"id": "tiny"}]} if self.path == "/v1/models" else {})

        def do_POST(self):
            running.requests.append(
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))) | {"path": self.path}
            )
            self.reply({"choices": [{"message": {"role": "assistant", "content": running.answers.pop(0)}}]})

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}/v1"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def ask(axis, server, tmp_path, monkeypatch):
    monkeypatch.setenv("AXIS_LLM_KEY", "secret")

    def run(*answers, code=0):
        server.answers = list(answers)
        return axis(
            "task", "new", "Tidy my coffee cup away", "--llm", server.url, "--out", tmp_path / "t.json", code=code
        )

    return run


def test_an_answer_is_checked_and_sent_back_until_it_is_right(ask, server, tmp_path):
    printed = ask(
        '{"sentence": "put the mug in the bureau"}', '```json\n{"sentence": "put the mug in the drawer"}\n```'
    )
    assert "put the mug in the drawer" in printed.out
    task = read_task(tmp_path / "t.json")
    assert (task.instruction, task.goal.atoms) == ("Tidy my coffee cup away", (("inside", ("mug_1", "drawer")),))
    last = server.requests[-1]
    assert (last["path"], last["model"]) == ("/v1/chat/completions", "tiny")
    assert "'bureau' is not understood" in last["messages"][-1]["content"]


def test_no_task_comes_of_a_refusal_or_of_nonsense(ask, tmp_path, monkeypatch):
    assert "there is no coffee" in ask('{"sentence": null, "reason": "there is no coffee"}', code=1).err
    assert "does not fit" in ask("Sure!", '{"sentence": 3}', '{"sentence": "put the book in the mug"}', code=1).err
    assert "did not answer as an OpenAI-compatible" in ask(None, code=1).err
    monkeypatch.delenv("AXIS_LLM_KEY")
    assert "answered 401" in ask(code=1).err
    assert not (tmp_path / "t.json").exists()
