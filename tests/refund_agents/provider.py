import importlib
import inspect
import os

agent = importlib.import_module(os.environ["AGENT"])


def call_api(prompt, options, context):
    run = getattr(agent, context["vars"].get("mode", "sync"))

    async def later():
        return {"output": await run(prompt)}

    return later() if inspect.iscoroutinefunction(run) else {"output": run(prompt)}
