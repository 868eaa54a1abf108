"""The part of a schema registry's REST API that Confluent's client needs here, on loopback, with faults to order."""

import base64
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

HANG_UP = (0, None)


def value_of(topic):
    return SerializationContext(topic, MessageField.VALUE)


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in fields.items()]}


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects = [], {}
        self.faults = []  # the next answers, each a status and a body
        self.login = None
        self.requests = 0
        self.client = SchemaRegistryClient({"url": self.url})
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.client.close()
        self.shutdown()
        self.server_close()

    def avro(self, schema, rows, topic="events"):
        """The rows as Confluent's serializer writes them."""
        serialize = AvroSerializer(self.client, json.dumps(schema) if isinstance(schema, dict) else schema)
        return [serialize(row, value_of(topic)) for row in rows]

    def answer(self, path, posted, authorization):
        self.requests += 1
        if self.faults:
            return self.faults.pop(0)
        if self.login and authorization != f"Basic {base64.b64encode(self.login.encode()).decode()}":
            return 401, {"error_code": 401, "message": f"Unauthorized: {authorization}"}
        match path:
            case ["schemas", "ids", id] if 0 < int(id) <= len(self.schemas):
                return 200, self.schemas[int(id) - 1]
            case ["schemas", "ids", _]:
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["subjects"]:
                return 200, list(self.subjects)
            case ["subjects", subject, "versions"]:
                if posted not in self.schemas:
                    self.schemas.append(posted)
                id = self.schemas.index(posted) + 1
                if id not in self.subjects.setdefault(subject, []):
                    self.subjects[subject].append(id)
                return 200, {"id": id}
            case ["subjects", subject, "versions", version]:
                id = self.subjects[subject][int(version) - 1]
                return 200, {"subject": subject, "version": int(version), "id": id, **self.schemas[id - 1]}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        posted = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        path = list(map(unquote, urlsplit(self.path).path.split("/")[1:]))
        status, body = self.server.answer(path, posted, self.headers.get("Authorization"))
        if status:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
