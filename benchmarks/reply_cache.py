"""A model whose replies are kept on disk by request, so that a long measurement resumes and pays for nothing twice."""

import asyncio
import hashlib
import json
from collections import defaultdict
from dataclasses import asdict

from experts.models import Completion, ToolCall


class CachedModel:
    """A kept reply still reports the tokens that it once took. `folder` must hold one model's replies only."""

    def __init__(self, model, folder):
        self.name, self.guided = model.name, model.guided
        self._model, self._folder = model, folder
        self._writing = defaultdict(asyncio.Lock)
        folder.mkdir(parents=True, exist_ok=True)

    async def generate(self, query, on_text=None):
        request = asdict(query) | {"pattern": query.pattern if self.guided else None}
        path = self._folder / f"{hashlib.sha256(json.dumps(request).encode()).hexdigest()[:32]}.json"
        async with self._writing[path]:
            if not path.exists():
                completion = await self._model.generate(query, on_text)
                path.with_suffix(".part").write_text(json.dumps({"request": request, "reply": asdict(completion)}))
                path.with_suffix(".part").rename(path)
        reply = json.loads(path.read_text())["reply"]
        return Completion(**reply | {"tool_calls": tuple(ToolCall(**call) for call in reply["tool_calls"])})

    async def aclose(self):
        await self._model.aclose()
