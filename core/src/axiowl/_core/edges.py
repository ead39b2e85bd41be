"""Calls into the one plugin that owns a provider, so that neither an exception nor a hang gets out."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from . import threads
from .chats import Agent, Chat, Query
from .errors import AxiOwlError
from .hub import Hub
from .manager import describe
from .messages import Message
from .outcomes import Outcome, Unknown
from .states import is_outcome

T = TypeVar("T")
Route = Callable[[Agent, Message], Outcome]


def in_time(hub: Hub, provider: str, work: Callable[[], T]) -> T:
    """Run `work` in a thread, which is left behind if it takes too long."""
    limit = hub.settings.provider_timeout_seconds
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    done = threading.Lock()
    done.acquire()
    threads.start(run, then=done.release)
    done.acquire(timeout=min(limit, threading.TIMEOUT_MAX))
    if results:
        return results[0]
    if not errors:
        raise AxiOwlError(f"{provider} did not answer within {limit:g} s", "provider_timeout")
    if isinstance(errors[0], AxiOwlError):
        raise errors[0]
    raise AxiOwlError(f"the {provider} plugin failed: {describe(errors[0])}", "plugin_error") from errors[0]


def ask(hub: Hub, provider: str, hook: str, **arguments: object) -> Any:
    return in_time(hub, provider, lambda: hub.plugins.ask(provider, hook, hub=hub, **arguments))


def discover(hub: Hub, query: Query) -> list[Chat]:
    def listed() -> list[Chat]:
        chats = hub.plugins.ask(query.provider, "discover", hub=hub, query=query) or ()
        return [chat for chat in chats if chat.provider == query.provider and chat.session_id]

    return in_time(hub, query.provider, listed)


def hand_over(
    hub: Hub, chat: Agent, message: Message, announce: Callable[[Chat], None], route: Route | None
) -> Outcome:
    """One call of `deliver` or `create_agent`. Whatever is not a clear answer means unknown."""
    try:
        if route:
            answer = route(chat, message)
        elif chat.session_id:
            answer = hub.plugins.ask(message.provider, "deliver", hub=hub, chat=chat, message=message)
        else:
            request = message.new_chat
            answer = hub.plugins.ask(
                message.provider, "create_agent", hub=hub, request=request, message=message, announce=announce
            )
    except (Exception, SystemExit) as error:
        return unknown("plugin_error", f"the {message.provider} plugin failed: {describe(error)}")
    if not is_outcome(answer):
        return unknown("plugin_error", f"the {message.provider} plugin gave no outcome")
    return answer


def check(hub: Hub, chat: Agent, message: Message) -> Outcome | None:
    try:
        answer = ask(hub, message.provider, "check", chat=chat, message=message)
    except AxiOwlError:
        return None
    return answer if is_outcome(answer) else None


def withdraw(hub: Hub, chat: Agent, message: Message) -> bool:
    try:
        return ask(hub, message.provider, "withdraw", chat=chat, message=message) is True
    except AxiOwlError:
        return False


def may_call(hub: Hub, provider: str) -> bool:
    """Whether this process may ask the provider about a message."""
    record = hub.plugins.providers.get(provider)
    return record is not None and (hub.in_courier or not record.courier_only)


def unknown(code: str, cause: str) -> Unknown:
    return Unknown(
        reason_code=code, reason=f"{cause}; the message may have arrived, and is not sent again blindly"
    )
