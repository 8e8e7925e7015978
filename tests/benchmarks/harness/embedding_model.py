"""A stand-in embedding model, which looks a prepared vector up by a text's first line."""

import base64
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.stand_in import Handler, launched, serve


def key_of(text: str) -> str:
    return text.partition("\n")[0].lstrip("# ")


def serve_vectors(folder: Path) -> None:
    keys = (folder / "keys").read_text().splitlines()
    rows = {key: row for row, key in enumerate(keys)}
    vectors = (folder / "vectors").read_bytes()
    width = len(vectors) // len(keys)

    def item(index: int, text: str) -> dict[str, object]:
        start = rows[key_of(text)] * width
        # Base64, as OpenAI sends them. Printing decimals would make this the slowest part.
        vector = base64.b64encode(vectors[start : start + width]).decode()
        return {"index": index, "embedding": vector}

    class EmbeddingModel(Handler):
        def do_POST(self) -> None:
            texts = self.read_request()["input"]
            answer = json.dumps({"data": [item(*each) for each in enumerate(texts)]}).encode()
            self.begin_answer("application/json", len(answer))
            self.wfile.write(answer)

    serve(EmbeddingModel)


@contextmanager
def embedding_model(texts: Sequence[str], vectors: bytes) -> Iterator[str]:
    """Takes one row of little-endian floats for each text. Gives its tables for pooka.toml."""
    with TemporaryDirectory(prefix="pooka-benchmark-") as folder:
        Path(folder, "keys").write_text("\n".join(map(key_of, texts)))
        Path(folder, "vectors").write_bytes(vectors)
        with launched(__name__, folder) as url:
            model = f'[models.vectors]\nkind = "embedding"\nbase_url = "{url}"\n'
            yield model + '[knowledge]\nembedder = "vectors"\n'


if __name__ == "__main__":
    serve_vectors(Path(sys.argv[1]))
