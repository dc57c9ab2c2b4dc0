"""The graph of one turn."""

from functools import cache
from typing import Literal

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from agent.assistant import ask_model
from agent.calls import run_tools
from agent.endings import remind
from agent.run import Run
from agent.state import Update, Working
from agent.summaries import compact

Graph = CompiledStateGraph[Working, Run, Working, Working]


@cache
def compiled() -> Graph:
    graph = StateGraph(Working, Run)
    graph.add_node("assistant", _assistant)
    graph.add_node("tools", _tools)
    graph.add_node("checklist", _checklist)
    graph.add_node("compact", _compact)
    graph.add_edge(START, "assistant")
    graph.add_conditional_edges(
        "assistant",
        _after_assistant,
        {"calls": "tools", "items open": "checklist", "too long": "compact", "answered": END},
    )
    for node in ("tools", "checklist", "compact"):
        graph.add_edge(node, "assistant")
    return graph.compile()


def mermaid() -> str:
    return compiled().get_graph().draw_mermaid(with_styles=False)


# All are async, because LangGraph would send a plain function to a thread.
async def _assistant(state: Working, runtime: Runtime[Run]) -> Update:
    return await ask_model(state, runtime.context)


async def _tools(state: Working, runtime: Runtime[Run]) -> Update:
    return await run_tools(state, runtime.context)


async def _checklist(state: Working) -> Update:
    return remind(state)


async def _compact(state: Working, runtime: Runtime[Run]) -> Update:
    return await compact(state, runtime.context)


async def _after_assistant(
    state: Working,
) -> Literal["calls", "items open", "too long", "answered"]:
    exchange = state["current"]
    if exchange.must_compact:
        return "too long"
    if exchange.status == "answered":
        return "answered"
    return "calls" if exchange.steps[-1].calls else "items open"
