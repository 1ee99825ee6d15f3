"""Makes commits whose dates do not depend on today's, so that the same work gives the same commits."""

from upnotch.repo.git import Git


def dated(git: Git, tree: str, message: str, parent: str, time: int, zone: str = "+0000") -> str:
    """Commit a tree as it was written at this Unix time. The commit date is never earlier than the parent's."""
    parent_time = int(git("log", "-1", "--no-show-signature", "--format=%ct", parent))
    dates = {"GIT_AUTHOR_DATE": f"@{time} {zone}", "GIT_COMMITTER_DATE": f"@{max(time, parent_time)} {zone}"}
    return git.using(**dates).commit(tree, message, parent)


def copied(git: Git, original: str, tree: str, parent: str, message: str = "") -> str:
    """Commit a tree with the original commit's author and date, and with its message unless another is given."""
    fields = git("log", "-1", "--no-show-signature", "--date=raw", "--format=%ad%n%an%n%ae%n%B", original)
    date, name, email, own_message = fields.split("\n", 3)
    time, zone = date.split()
    as_author = git.using(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email)
    return dated(as_author, tree, message or own_message.strip(), parent, int(time), zone)
