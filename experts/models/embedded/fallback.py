"""mistral.rs behind a minimal chat endpoint, for the models that aren't converted for llama.cpp."""

import hmac
import json
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from experts.models.embedded.checkpoint import weight_files

_QUANTISE_ABOVE_BYTES = 1.5e9  # below it float32 fits any laptop, and reads prompts four times as fast
_OVERFLOW = re.compile(r"(maximum|max)[\w ]*(length|context)|too long|sequence length", re.I)
_PASSED_ON = (
    *("messages", "max_tokens", "temperature", "top_p", "top_k", "min_p"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty", "reasoning_effort"),
)
_OTHERS = (
    *("model", "stream", "stream_options", "stop", "seed"),
    *("grammar", "structured_outputs", "chat_template_kwargs", "timings_per_token"),
)


def serve(folder: Path, key: str) -> tuple[Any, str]:
    from mistralrs import ModelDType, Runner, Which

    weights: Any = Which.Plain(model_id=str(folder), dtype=ModelDType.F32)
    large = sum(file.stat().st_size for file in weight_files(folder)) > _QUANTISE_ABOVE_BYTES
    # On a CPU its prefix cache is never emptied, so it has none.
    runner = Runner(which=weights, in_situ_quant="Q4K" if large else None, token_source="none", prefix_cache_n=0)
    one_at_a_time = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {key}".encode()):
                self.send_error(401)
                return
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            with one_at_a_time:
                for chunk in _chunks(runner, body):  # a client that has left fails the write, which ends the reply
                    self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server, f"http://127.0.0.1:{server.server_port}"


def _chunks(runner: Any, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    from mistralrs import ChatCompletionRequest

    if unknown := body.keys() - {*_PASSED_ON, *_OTHERS}:
        yield {"error": {"code": 400, "message": f"this model's runtime takes no {', '.join(sorted(unknown))}"}}
        return
    options = {name: body[name] for name in _PASSED_ON if name in body}
    options["enable_thinking"] = body.get("chat_template_kwargs", {}).get("enable_thinking", False)
    if "structured_outputs" in body:
        options |= {"grammar": body["structured_outputs"]["regex"], "grammar_type": "regex"}
    try:
        for chunk in runner.send_chat_completion_request(
            ChatCompletionRequest(model="default", stream=True, **options)
        ):
            choice, usage = chunk.choices[0], chunk.usage
            delta = {"content": choice.delta.content, "reasoning": getattr(choice.delta, "reasoning_content", None)}
            yield {
                "choices": [{"delta": delta, "finish_reason": choice.finish_reason}],
                "usage": usage and {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens},
            }
    except Exception as error:
        kind = "context_length_exceeded" if _OVERFLOW.search(str(error)) else "failed"
        yield {"error": {"type": kind, "message": str(error).partition("\n")[0]}}
