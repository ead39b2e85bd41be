"""Which chat is calling AxiOwl's MCP server."""

import os

from axiowl.plugin import Chat, Hub, McpCall

from . import copilot_chats, copilot_store, native_chats
from .editors import data_folders, is_plain_id


def identify(hub: Hub, call: McpCall) -> Chat | None:
    # A window shares one server among its chats and names the caller each time. This comes first, because a
    # window that was opened from a Copilot chat's shell inherits that chat's variable.
    if (conversation := call.meta.get("vscode.conversationId")) is not None:
        is_native = isinstance(conversation, str) and is_plain_id(conversation)
        return native_chats.caller(hub, conversation) if is_native else None
    # Copilot's runtime starts a server for each chat.
    if call.client_name == "copilot-cli" and (runtime_id := os.environ.get("COPILOT_AGENT_SESSION_ID")):
        for data in data_folders(hub):
            if chat_id := copilot_store.chat_of_runtime(data, runtime_id):
                return copilot_chats.caller(hub, data, chat_id)
    return None
