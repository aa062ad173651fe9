"""A whole agent with tersely in its loop: python agent_loop.py MODEL "TASK"

It runs the model's commands without asking, so start it in a container. Set OPENAI_API_KEY, and OPENAI_BASE_URL for
another provider.
"""

import json
import subprocess
import sys

from openai import OpenAI

from tersely import Session

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOLS = [{"type": "function", "function": {"name": "bash", "description": "Run a command", "parameters": PARAMETERS}}]


def solve(model: str, task: str) -> str:
    client = OpenAI()
    messages = [{"role": "user", "content": task}]
    with Session(task) as session:  # leaving the block keeps the rules that proved themselves
        while True:
            # This shortens new results, ages old ones, and answers the model's `tersely show ID`.
            messages = session.prepare(messages, model=model)
            reply = client.chat.completions.create(model=model, messages=messages, tools=TOOLS).choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls:
                command = json.loads(call.function.arguments)["command"]
                done = subprocess.run(command, shell=True, input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
                result = f"Exit code {done.returncode}\n{done.stdout.decode(errors='replace')}"
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


if __name__ == "__main__":
    print(solve(*sys.argv[1:]))
