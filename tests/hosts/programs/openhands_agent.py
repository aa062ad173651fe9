"""One OpenHands conversation: openhands_agent.py URL TASK OPTION..."""

import asyncio
import os
import sys
import uuid

from openhands.sdk import LLM, Agent, Conversation, Tool
from openhands.sdk.context.condenser import LLMSummarizingCondenser
from openhands.tools.file_editor import FileEditorTool
from openhands.tools.terminal import TerminalTool

from tersely.hosts.openhands import TerseAgent

url, task, *options = sys.argv[1:]
llm = LLM(model="openai/scripted", base_url=url, api_key="dummy")
terminal = Tool(name=TerminalTool.name, params={"terminal_type": "subprocess"})  # tmux would outlive a failed test
settings = {"llm": llm, "tools": [terminal, Tool(name=FileEditorTool.name)]}
if "condense" in options:
    summariser = llm.model_copy(update={"usage_id": "condenser"})
    settings["condenser"] = LLMSummarizingCondenser(llm=summariser, max_size=12, keep_first=2)
agent = Agent(**settings) if "plain" in options else TerseAgent(**settings, age="age" in options)
stored = {"persistence_dir": os.path.expanduser("~/state"), "conversation_id": uuid.UUID(int=1)}
conversation = Conversation(agent=agent, workspace=os.getcwd(), visualizer=None, **stored if "store" in options else {})
conversation.update_secrets({"SHOP_KEY": "plum-and-quince"})
conversation.send_message(task)
if "async" in options:
    asyncio.run(conversation.arun())
else:
    conversation.run()
conversation.close()
