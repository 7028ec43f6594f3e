import pytest

from hajer.server.outline import summarize, web_url
from hajer.server.repositories import origin_of
from server.platform_process import make_git, make_run


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/Acme/my.app.git",
        "https://GitHub.com/acme/my.app/",
        "https://token@github.com:443/acme/my.app",
        "ssh://git@github.com/acme/my.app.git",
        "ssh://git@ssh.github.com:443/acme/my.app.git",
        "git@github.com:acme/my.app.git",
    ],
)
def test_a_github_remote_names_its_repository(remote):
    assert origin_of(None, remote).remote_name == "acme/my.app"


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com.example/acme/app",
        "https://notgithub.com/acme/app",
        "https://host.example/github.com/acme/app",
        "https://github.com@host.example/acme/app",
        "https://github.com/acme",
        "https://github.com/acme/app/tree",
        "https://github.com/acme/..",
        "https://github.com/acme/app\n",
        "/srv/github.com:acme/app",
    ],
)
def test_any_other_remote_names_none(remote):
    assert origin_of(None, remote).remote_name == ""


@pytest.mark.parametrize(
    "url", ["javascript:alert(1)", " https://a.example", "data:text/html,x", "//a.example", "https://u:p@a.example/"]
)
def test_only_a_plain_web_url_may_be_a_link(url):
    assert web_url(url) is None


@pytest.mark.parametrize(
    ("remote", "provider", "url"),
    [
        ("git@github.com:acme/app.git", "circleci", "https://github.com/acme/app/pull/7"),
        ("https://git.example/a/b/app.git", "gitlab-ci", "https://git.example/a/b/app/-/merge_requests/7"),
        ("javascript:alert(1)//", "gitlab-ci", None),
        ("https://git.example/acme/app.git", "buildkite", None),
    ],
)
def test_a_pull_request_has_an_address_where_its_host_is_known(remote, provider, url):
    assert summarize(make_run(git=make_git(remote=remote, provider=provider, prNumber=7)))["prUrl"] == url
