"""Free-form instructions, read by any OpenAI-compatible server. Its answer counts only if the grammar accepts it."""

import json
from collections.abc import Callable, Iterable

import httpx

from axis_jax.errors import AxisError
from axis_jax.tabletop.catalogue import ITEMS
from axis_jax.tabletop.fixtures import FIXTURES
from axis_jax.tabletop.instructions import DRAWERS, EXAMPLES
from axis_jax.tabletop.items import COLOURS

_TRIES, _SECONDS = 3, 120
_BRIEF = """You rewrite instructions for a one-armed robot at a table into a small language, keeping their meaning.
Answer with one JSON object and nothing else: {{"sentence": "..."}}. If the language cannot say the same thing, or
lacks an object that is needed, never substitute: answer {{"sentence": null, "reason": "..."}}.
Objects: {objects}.
Colours, which are optional: {colours}.
Places: in, on, next to, to the left of, to the right of, in front of, behind. Steps may be joined by "and".
Sentences look like these:
{examples}"""


def _request(client: httpx.Client, method: str, path: str, pick: Callable[..., str], body: object = None) -> str:
    try:
        return pick(client.request(method, path, json=body).raise_for_status().json())
    except httpx.HTTPStatusError as error:
        raise AxisError(
            f"{error.request.url} answered {error.response.status_code}: {error.response.text[:300]}"
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise AxisError(f"{client.base_url} cannot be reached: {error}") from None
    except ValueError, LookupError, TypeError:
        raise AxisError(f"{client.base_url}{path} did not answer as an OpenAI-compatible server does.") from None


def _sentence(answer: str) -> tuple[str | None, str]:
    """Models like to wrap JSON in a code fence or in words."""
    try:
        fields = json.loads(answer[answer.find("{") : answer.rfind("}") + 1])
        if fields["sentence"] is None or isinstance(fields["sentence"], str):
            return fields["sentence"], str(fields.get("reason"))[:300]
    except ValueError, KeyError, RecursionError:
        pass
    raise AxisError('The answer is not a JSON object with a "sentence".')


def interpret[T](
    instruction: str, build: Callable[[str], T], url: str, model: str | None, key: str | None, nouns: Iterable[str] = ()
) -> tuple[T, str]:
    """What `build` makes of the server's reading, and that reading. An error from `build` goes back to be corrected.

    Args:
        url: The server's base, as in `http://localhost:8000/v1`.
        model: By default, the first that the server lists.
    """
    objects = ", ".join([*ITEMS, *FIXTURES, *DRAWERS, *nouns])
    brief = _BRIEF.format(objects=objects, colours=", ".join(COLOURS), examples="\n".join(EXAMPLES))
    messages = [{"role": "system", "content": brief}, {"role": "user", "content": instruction}]
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with httpx.Client(base_url=url.removesuffix("/chat/completions"), headers=headers, timeout=_SECONDS) as client:
        body = {
            "model": model or _request(client, "GET", "models", lambda reply: reply["data"][0]["id"]),
            "messages": messages,
        }
        for _ in range(_TRIES):
            answer = _request(
                client, "POST", "chat/completions", lambda reply: reply["choices"][0]["message"]["content"] + "", body
            )
            try:
                sentence, reason = _sentence(answer)
                if sentence is not None:
                    return build(sentence), sentence
            except AxisError as error:
                messages += [{"role": "assistant", "content": answer}, {"role": "user", "content": f"Refused: {error}"}]
                continue
            raise AxisError(f"The model says that this cannot be a task here: {reason}")
    raise AxisError(
        f"The model gave no usable reading in {_TRIES} tries. Its last was {answer[:200]!r}. {messages[-1]['content']}"
    )
