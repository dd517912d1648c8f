"""Token counts in words."""

from podium_engine.model.payload import JsonObject
from podium_engine.model.wording import counted


def tokens_used(counts: JsonObject) -> str | None:
    if not counts["calls"]:
        return None
    kinds = f"{counts['promptTokens']:,} prompt, {counts['completionTokens']:,} completion"
    return f"{counts['totalTokens']:,} in {counted(counts['calls'], 'call')} ({kinds})"


def run_token_facts(run_id: str, counts: JsonObject) -> dict[str, str | None]:
    budgets = (
        f"{each['totalTokens']:,} of {each['tokenBudget']:,} used"
        + ("" if each["workflowId"] == run_id else f" by the tree of {each['workflowId']}")
        for each in counts["budgets"]
    )
    return {"Tokens": tokens_used(counts), "Token budget": "; ".join(budgets) or None}
