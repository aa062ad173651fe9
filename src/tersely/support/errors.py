"""Every error that tersely raises on purpose. The message names the cause; the CLI prints it as it is."""


class TerselyError(Exception):
    exit_status = 2


class SettingsError(TerselyError):
    """A setting or the settings file is invalid."""


class RuleError(TerselyError):
    """A rule or a file of rules is invalid."""


class StoreError(TerselyError):
    """The store or the pool can't be opened, read or written."""


class RecallError(TerselyError):
    """No original has this id here, or the request for it is invalid."""


class RunFormatError(TerselyError):
    """A file is not a recorded run in any known format."""


class SkillError(TerselyError):
    """A skill can't be read or written. The file is untouched."""


class HostError(TerselyError):
    """An agent host's settings can't be read or changed."""


class ModelError(TerselyError):
    """The model gave no usable answer."""


class AnswerPending(TerselyError):
    """A request waits in the `--ask` folder. Run the same command again once it has an answer."""

    exit_status = 75  # EX_TEMPFAIL
