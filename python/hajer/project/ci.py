"""What a CI provider says about the build, from a fixed list of its variables."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from hajer.payload.model import Ci
from hajer.project.remote import owner_and_name, without_credentials

_Read = Callable[[str], str | None]


class Build(NamedTuple):
    commit: str | None = None
    branch: str | None = None
    run_id: str | None = None
    pull_request: str | None = None
    base_ref: str | None = None
    head_ref: str | None = None
    url: str | None = None
    repository: str | None = None


def read_build(environ: Mapping[str, str]) -> tuple[Build, Ci | None]:
    """Outside CI, an empty build and None."""

    def read(name: str) -> str | None:
        return environ.get(name, "").strip() or None

    for provider, flag, describe in _PROVIDERS:
        if (read(flag) or "0").lower() not in ("0", "false", "no", "off"):
            build = describe(read)
            url = without_credentials(build.url) if build.url else None
            # Buildkite passes on whatever a build was started with, such as HEAD.
            commit = _part(r"^([0-9a-fA-F]{4,64})$", build.commit)
            number = _part(r"^([0-9]{1,9})$", build.pull_request)
            return build._replace(url=url, commit=commit and commit.lower()), {
                "provider": provider,
                "runId": build.run_id,
                "prNumber": int(number) if number else None,
                "baseRef": build.base_ref,
                "headRef": build.head_ref,
                "repository": build.repository or (url and (owner_and_name(url) or url)),
            }
    return Build(), None


def _part(pattern: str, text: str | None) -> str | None:
    match = re.search(pattern, text or "")
    return match[1] if match else None


def _github(read: _Read) -> Build:
    ref, head, repository, server = map(
        read, ("GITHUB_REF", "GITHUB_HEAD_REF", "GITHUB_REPOSITORY", "GITHUB_SERVER_URL")
    )
    # GITHUB_REF_NAME also names tags and `7/merge`, and neither is a branch.
    branch = _part("^refs/heads/(.+)", ref) if ref else read("GITHUB_REF_NAME")
    return Build(
        commit=read("GITHUB_SHA"),
        branch=head or branch,
        run_id=read("GITHUB_RUN_ID"),
        pull_request=_part("^refs/pull/([0-9]+)/", ref),
        base_ref=read("GITHUB_BASE_REF"),
        head_ref=head,
        url=f"{server.rstrip('/')}/{repository}" if server and repository else None,
        repository=repository,
    )


def _gitlab(read: _Read) -> Build:
    head = read("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
    return Build(
        commit=read("CI_COMMIT_SHA"),
        branch=head or read("CI_COMMIT_REF_NAME"),
        run_id=read("CI_PIPELINE_ID"),
        pull_request=read("CI_MERGE_REQUEST_IID"),
        base_ref=read("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
        head_ref=head,
        url=read("CI_PROJECT_URL"),
    )


def _circleci(read: _Read) -> Build:
    branch = read("CIRCLE_BRANCH")
    number = _part("/([0-9]+)/?$", read("CIRCLE_PULL_REQUEST"))  # The variable is the pull request's URL.
    return Build(
        commit=read("CIRCLE_SHA1"),
        branch=branch,
        run_id=read("CIRCLE_BUILD_NUM"),
        pull_request=number,
        head_ref=branch if number else None,
        url=read("CIRCLE_REPOSITORY_URL"),
    )


def _buildkite(read: _Read) -> Build:
    branch = read("BUILDKITE_BRANCH")
    number = _part("^([0-9]+)$", read("BUILDKITE_PULL_REQUEST"))  # `false` on any other build.
    return Build(
        commit=read("BUILDKITE_COMMIT"),
        branch=branch,
        run_id=read("BUILDKITE_BUILD_ID"),
        pull_request=number,
        base_ref=read("BUILDKITE_PULL_REQUEST_BASE_BRANCH"),
        head_ref=branch if number else None,
        url=read("BUILDKITE_REPO"),
    )


_PROVIDERS: tuple[tuple[str, str, Callable[[_Read], Build]], ...] = (
    ("github-actions", "GITHUB_ACTIONS", _github),
    ("gitlab-ci", "GITLAB_CI", _gitlab),
    ("circleci", "CIRCLECI", _circleci),
    ("buildkite", "BUILDKITE", _buildkite),
    ("generic", "CI", lambda read: Build()),
)
