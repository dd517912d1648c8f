"""Serves all-MiniLM-L6-v2, in its ONNX form, through OpenAI's embeddings API. It prints its port once it is ready."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

# This is sentence-transformers/all-MiniLM-L6-v2, converted.
REPOSITORY = "Xenova/all-MiniLM-L6-v2"

onnxruntime.disable_telemetry_events()
tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
model = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"), providers=["CPUExecutionProvider"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        ids = np.array([tokenizer.encode(request["input"], padding=None).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = model.run(None, inputs)[0][0].mean(axis=0)
        data = [{"index": 0, "embedding": (mean / np.linalg.norm(mean)).tolist()}]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data, "usage": {"prompt_tokens": ids.size}}).encode())


with HTTPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
