"""What a test does with a chat through its scripted model, whichever program hosts it."""

import queue

from tests.support.codex_model import Gate, tool


class ScriptedChat:
    """A subclass gives `id`, `model`, `say` and `wait_until_ready`."""

    @property
    def texts(self):
        """Every text that this chat's model has received, in order, less its program's wrapping."""
        return self.model.texts(self.id)

    def wait_for(self, part, timeout=90):
        """The `Received` (text, at, model, tools) whose text has `part` in it."""
        return self.model.wait_for(part, self.id, timeout)

    def busy(self, answer="ok"):
        """Start a turn that lasts until the returned gate is opened."""
        gate = Gate(answer)
        self.say("take your time", gate)
        assert gate.reached.wait(90)
        return gate

    def perform(self, call, timeout=120):
        """Have the model make one tool call in a turn of its own, and return the output."""
        outputs = queue.Queue()

        def behaviour(text):
            outputs.put((yield call))

        self.wait_until_ready()
        self.say(f"go ahead {len(self.texts)}", behaviour)
        return outputs.get(timeout=timeout)

    def call_tool(self, name, /, **arguments):
        return self.perform(tool(name, **arguments))
