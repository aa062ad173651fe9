"""Makes a folder a project of its own, even if the temporary folder lies in a repository."""


def make_repository(folder):
    (folder / ".git").mkdir(parents=True, exist_ok=True)
    (folder / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
