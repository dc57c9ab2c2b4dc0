"""Counting what calls of the model cost."""

from langchain_core.messages import AIMessage

from agent.events import TokensUsed


def usage_of(*replies: AIMessage) -> TokensUsed | None:
    """None if the gateway reported nothing."""
    used = [reply.usage_metadata for reply in replies if reply.usage_metadata]
    if not used:
        return None
    return TokensUsed(sum(u["input_tokens"] for u in used), sum(u["output_tokens"] for u in used))
