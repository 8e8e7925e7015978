"""A provider that answers every chat and embedding request, and knows no other route."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Fixed, as the network namespace is this run's own.
PORT = 12101
URL = f"http://127.0.0.1:{PORT}"


class Provider(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_error(404)

    do_HEAD = do_GET

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "input" in asked:
            data = [{"index": i, "embedding": [1, 2, 3]} for i in range(len(asked["input"]))]
            self.answer("application/json", json.dumps({"data": data}))
        elif "messages" in asked:
            choice = {"index": 0, "delta": {"content": "Hello."}, "finish_reason": "stop"}
            chunk = json.dumps({"choices": [choice]})
            self.answer("text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        else:
            self.send_error(404)

    def answer(self, media_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("content-type", media_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def start() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
