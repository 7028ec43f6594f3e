import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hajer.payload.lineage import lineage_note, lineage_of
from hajer.project.git import read_git_context, read_lineage
from hajer.project.remote import without_credentials
from hajer.settings import Settings

SHA = "83a20ec058e2fb00e7fa4558c4c6e81e2dcf253d"
ORIGIN = "https://github.com/acme/app.git"
NO_CI = dict.fromkeys(("provider", "runId", "prNumber", "baseRef", "headRef", "repository"))
GITHUB = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_SHA": SHA,
    "GITHUB_REF": "refs/heads/release/2",
    "GITHUB_REF_NAME": "release/2",
    "GITHUB_HEAD_REF": "",
    "GITHUB_BASE_REF": "",
    "GITHUB_RUN_ID": "901",
    "GITHUB_REPOSITORY": "acme/app",
    "GITHUB_SERVER_URL": "https://github.com",
}
GITLAB = {
    "GITLAB_CI": "true",
    "CI_COMMIT_SHA": SHA,
    "CI_COMMIT_REF_NAME": "release/2",
    "CI_PIPELINE_ID": "901",
    "CI_PROJECT_URL": "https://gitlab.example.com/acme/app",
}
CIRCLE = {
    "CIRCLECI": "true",
    "CIRCLE_SHA1": SHA,
    "CIRCLE_BRANCH": "release/2",
    "CIRCLE_BUILD_NUM": "901",
    "CIRCLE_REPOSITORY_URL": "git@github.com:acme/app.git",
}
BUILDKITE = {
    "BUILDKITE": "true",
    "BUILDKITE_COMMIT": SHA,
    "BUILDKITE_BRANCH": "release/2",
    "BUILDKITE_PULL_REQUEST": "false",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH": "",
    "BUILDKITE_BUILD_ID": "901",
    "BUILDKITE_REPO": "https://ann:hunter2@github.com/acme/app.git",
}
PROVIDERS = {"github-actions": GITHUB, "gitlab-ci": GITLAB, "circleci": CIRCLE, "buildkite": BUILDKITE}
PULL_REQUESTS = {
    "github-actions": {
        "GITHUB_REF": "refs/pull/7/merge",
        "GITHUB_REF_NAME": "7/merge",
        "GITHUB_HEAD_REF": "fix",
        "GITHUB_BASE_REF": "main",
    },
    "gitlab-ci": {
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "fix",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
    },
    "circleci": {"CIRCLE_BRANCH": "fix", "CIRCLE_PULL_REQUEST": "https://github.com/acme/app/pull/7"},
    "buildkite": {
        "BUILDKITE_BRANCH": "fix",
        "BUILDKITE_PULL_REQUEST": "7",
        "BUILDKITE_PULL_REQUEST_BASE_BRANCH": "main",
    },
}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def read(folder, environ=None, **settings):
    return read_git_context(folder, Settings(**settings), environ or {})


@pytest.fixture(autouse=True)
def isolated_git(monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "dépôt"
    (folder / "evals").mkdir(parents=True)
    (folder / "a.txt").write_text("a")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "First")
    git(folder, "remote", "add", "origin", ORIGIN.replace("//", "//x-access-token:hunter2@"))
    return folder


def test_a_checkout_is_read_from_any_of_its_folders(repo):
    commit = git(repo, "rev-parse", "HEAD")
    expected = {"commitSha": commit, "branch": "main", "dirty": False, "remoteUrl": ORIGIN, "ci": None}
    assert read(repo / "evals") == expected


def test_only_changes_to_tracked_files_make_it_dirty(repo):
    (repo / "new.txt").write_text("b")
    assert read(repo)["dirty"] is False
    (repo / "a.txt").write_text("changed")
    assert read(repo / "evals")["dirty"] is True


def test_a_detached_head_has_a_commit_and_no_branch(repo):
    git(repo, "checkout", "-q", "--detach")
    assert (read(repo)["commitSha"], read(repo)["branch"]) == (git(repo, "rev-parse", "HEAD"), None)


def test_a_tag_or_file_of_the_same_name_does_not_confuse_the_branch(repo):
    git(repo, "tag", "main")
    (repo / "HEAD").write_text("")
    assert read(repo)["branch"] == "main"


def test_a_checkout_with_no_commits_is_still_a_checkout(tmp_path):
    git(tmp_path, "init", "-q")
    assert read(tmp_path) == {"commitSha": None, "branch": None, "dirty": False, "remoteUrl": None, "ci": None}


def test_outside_a_checkout_and_ci_there_is_no_context(tmp_path):
    assert read(tmp_path) is None
    assert read(tmp_path / "missing") is None
    assert read(tmp_path, {"CI": "false", "GITHUB_ACTIONS": "", "GITHUB_SHA": SHA}) is None


def test_without_git_ci_still_gives_the_context(repo, monkeypatch):
    monkeypatch.setenv("PATH", str(repo))
    assert read(repo) is None
    context = read(repo, GITHUB)
    assert (context["commitSha"], context["dirty"], context["remoteUrl"]) == (SHA, None, "https://github.com/acme/app")


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for git is a shell script")
def test_a_hanging_git_command_is_killed_and_costs_only_its_own_value(repo, tmp_path, monkeypatch):
    script = tmp_path / "git"
    hang = f"echo $$ > '{tmp_path}/pid'; exec sleep 600"
    script.write_text(f'#!/bin/sh\ncase "$*" in *status*) {hang};; esac\nexec {shutil.which("git")} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    context = read(repo, eval_git_timeout_s=1)
    assert (context["dirty"], context["branch"], context["remoteUrl"]) == (None, "main", ORIGIN)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_reading_never_rewrites_the_index(repo):
    os.utime(repo / "a.txt", (1, 1))
    index = (repo / ".git" / "index").read_bytes()
    assert read(repo)["dirty"] is False
    assert (repo / ".git" / "index").read_bytes() == index


def test_the_variables_of_a_git_hook_do_not_mislead(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    assert read(repo / "evals")["dirty"] is False


def test_a_remote_on_this_machine_carries_no_home_directory(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    git(repo, "remote", "set-url", "origin", f"{tmp_path}/app.git")
    assert read(repo)["remoteUrl"] == "~/app.git"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_branch_build_outranks_the_checkout(repo, provider):
    ci = NO_CI | {"provider": provider, "runId": "901", "repository": "acme/app"}
    expected = {"commitSha": SHA, "branch": "release/2", "dirty": False, "remoteUrl": ORIGIN, "ci": ci}
    assert read(repo, PROVIDERS[provider]) == expected


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_pull_request_gives_its_number_and_branches(tmp_path, provider):
    context = read(tmp_path, PROVIDERS[provider] | PULL_REQUESTS[provider])
    ci, base = context["ci"], None if provider == "circleci" else "main"
    assert (context["branch"], ci["prNumber"], ci["headRef"], ci["baseRef"]) == ("fix", 7, "fix", base)
    assert "acme/app" in context["remoteUrl"] and "hunter2" not in str(context)


def test_generic_ci_adds_only_its_name(repo):
    assert read(repo, {"CI": "1", "GITHUB_SHA": SHA}) == read(repo) | {"ci": NO_CI | {"provider": "generic"}}


def test_providers_are_detected_in_order(tmp_path):
    environ = {}
    for provider, variables in reversed({**PROVIDERS, "generic": {"CI": "true"}}.items()):
        environ |= variables
        assert read(tmp_path, environ)["ci"]["provider"] == provider


def test_a_github_tag_is_not_a_branch(tmp_path):
    assert read(tmp_path, GITHUB | {"GITHUB_REF": "refs/tags/v1", "GITHUB_REF_NAME": "v1"})["branch"] is None


def test_a_commit_that_buildkite_left_unresolved_comes_from_git(repo):
    commit = git(repo, "rev-parse", "HEAD")
    for given_as in ("HEAD", commit[:7]):
        assert read(repo, BUILDKITE | {"BUILDKITE_COMMIT": given_as})["commitSha"] == commit


def test_a_project_in_a_subgroup_is_named_by_its_url(tmp_path):
    context = read(tmp_path, GITLAB | {"CI_PROJECT_URL": "https://ci:hunter2@gitlab.example.com/a/b/c"})
    assert context["ci"]["repository"] == "https://gitlab.example.com/a/b/c"


@pytest.mark.parametrize("provider", PROVIDERS)
def test_only_the_listed_variables_are_read(tmp_path, provider):
    class Watched:
        def get(self, name, default=None):
            asked.add(name)
            return variables.get(name, default)

    asked, variables = set(), PROVIDERS[provider] | PULL_REQUESTS[provider]
    read(tmp_path, Watched())
    assert asked - {"GITHUB_ACTIONS", "GITLAB_CI", "CIRCLECI", "BUILDKITE", "CI"} <= variables.keys()


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        ("https://x-access-token:hunter2@github.com/acme/app.git", ORIGIN),
        ("https://hunter2@github.com/acme/app.git", ORIGIN),
        ("ssh://git:hunter2@github.com/acme/app.git", "ssh://git@github.com/acme/app.git"),
        ("git@github.com:acme/app.git", "git@github.com:acme/app.git"),
        ("git:hunter2@github.com:acme/app.git", "git@github.com:acme/app.git"),
        ("https://ann:p@s/s#1@github.com/acme/app.git", ORIGIN),
        ("https://ann:123/4@github.com/acme/app.git", ORIGIN),
        (f"{ORIGIN}?access_token=hunter2", ORIGIN),
        ("hg::https://ann:hunter2@[::1]:8443/app", "hg::https://[::1]:8443/app"),
        ("https://example.com/@acme/app.git", "https://example.com/@acme/app.git"),
    ],
)
def test_credentials_are_removed_from_a_url(url, stored):
    assert without_credentials(url) == stored


@given(st.text("ab1:/@#?%[]"))
def test_no_password_survives(password):
    assert without_credentials(f"https://ann:{password}@github.com/acme/app.git") == ORIGIN


def test_lineage_survives_a_shallow_clone_and_marks_an_unpushed_commit(repo, tmp_path, monkeypatch):
    def lineage(folder, environ=None):
        return read_lineage(folder, Settings(), read(folder, environ))

    monkeypatch.setenv("GIT_COMMITTER_DATE", "1800000000 +0200")
    for message in ("Second", f"Third\n\nparent {SHA}"):
        git(repo, "commit", "--allow-empty", "-qm", message)
    third, second, first = git(repo, "rev-list", "HEAD").split()
    assert lineage(repo / "evals") == (third, 1_800_000_000, [second, first], False)
    assert lineage(repo, GITHUB | {"GITHUB_SHA": second}) == (second, 1_800_000_000, [first], False)
    assert lineage(repo, GITHUB) is None

    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    assert lineage(tmp_path / "shallow") == (third, 1_800_000_000, [second], False)
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1900000000 +0000")
    git(tmp_path / "shallow", "commit", "--allow-empty", "-qm", "Local")
    assert lineage(tmp_path / "shallow")[1:] == (1_900_000_000, [third], True)
    assert lineage_of({"warnings": [lineage_note(lineage(repo))]}) == lineage(repo)
