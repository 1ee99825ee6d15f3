"""An ACP agent with no model. Its argument is JSON: the permissions to ask for, and how to end the prompt."""

import json
import sys
import time

plan = json.loads(sys.argv[1])


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def ask(kind, path):
    update("tool_call", toolCallId=kind + path, title=path, kind=kind, locations=[{"path": path}])
    options = [{"optionId": name, "name": name, "kind": name} for name in ("allow_always", "allow_once", "reject_once")]
    call = {"toolCallId": kind + path}
    send(id="ask", method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options})
    return json.loads(input())["result"]["outcome"]["optionId"]


model = "default"
print("A banner, which is no JSON", flush=True)
for request in map(json.loads, sys.stdin):
    if "method" not in request:
        continue
    choice = {"id": "m", "name": "Model", "category": "model", "type": "select", "currentValue": model, "options": []}
    result = {"protocolVersion": 1, "sessionId": "s", "configOptions": [choice] * plan.get("models", 1)}
    if request["method"] == "session/new":
        print(request["params"]["mcpServers"], file=sys.stderr, flush=True)
    if request["method"] == "session/set_config_option":
        model = request["params"]["value"]
    if request["method"] == "session/prompt":
        update("usage_update", used=1, size=2, cost={"amount": 0.5, "currency": "USD"})
        time.sleep(plan.get("sleep", 0))
        if "exit" in plan:
            sys.exit(plan["exit"])
        if "error" in plan:
            send(id=request["id"], error=plan["error"])
            continue
        answers = [ask(*call) for call in plan.get("calls", [])]
        for word in ["Rate limit.\n", model, len(request["params"]["prompt"][0]["text"]), *answers]:
            update("agent_message_chunk", content={"type": "text", "text": f"{word} "})
        usage = plan.get("usage", {"totalTokens": 11, "inputTokens": 9, "outputTokens": 2})
        result = {"stopReason": plan.get("stop", "end_turn"), "usage": usage}
    send(id=request["id"], result=result)
