"""`axiowl setup claude`, its undoing, and what `doctor` says in between."""

import json

import pytest

pytestmark = pytest.mark.claude


def failures(user, **env):
    checks = user.axiowl("doctor", "--json", env=env).json["checks"]
    return {
        each["name"]: each for each in checks if each["name"].startswith("claude") and each["ok"] is False
    }


def servers(user):
    return json.loads(user.claude.state_file.read_text()).get("mcpServers", {})


def test_set_up_is_safe_to_repeat_and_removing_it_leaves_the_users_own_settings(user):
    user.claude.run("mcp", "add", "--scope", "user", "mine", "--", "/bin/true")
    settings = user.claude.settings | {"permissions": {"allow": ["Read(é)"], "deny": ["WebFetch"]}}
    dotfile = user.scratch.home / "dotfile.json"
    dotfile.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
    dotfile.chmod(0o640)
    user.claude.settings_file.unlink()
    user.claude.settings_file.symlink_to(dotfile)
    before = (dotfile.read_bytes(), dotfile.stat().st_mode, servers(user))
    assert failures(user).keys() == {"claude MCP server", "claude tool approval"}
    assert "axiowl_send_message, axiowl_get_send_status" in str(failures(user)["claude tool approval"])

    user.claude.set_up()
    allowed = json.loads(dotfile.read_text())["permissions"]["allow"]
    assert {"Read(é)", "mcp__axiowl__axiowl_send_message"} <= set(allowed)
    assert "mcp__axiowl__axiowl_create_agent" not in allowed
    assert "Connected" in user.claude.run("mcp", "get", "axiowl")
    assert not failures(user)
    assert "already set up" in user.claude.set_up().stdout

    user.axiowl("setup", "claude", "--remove", "--yes").ok()
    assert (dotfile.read_bytes(), dotfile.stat().st_mode, servers(user)) == before
    assert user.claude.settings_file.is_symlink()


def test_a_settings_file_that_set_up_made_goes_with_it(user):
    user.claude.settings_file.unlink()
    user.claude.set_up()
    user.axiowl("setup", "claude", "--remove", "--yes").ok()
    assert not user.claude.settings_file.exists()


@pytest.mark.parametrize(
    "text", ['{"permissions": {"allow": [],}}', '{"permissions": {"allow": "all"}}', "[]"]
)
def test_settings_that_cannot_be_read_are_named_and_nothing_is_changed(user, text):
    user.claude.settings_file.write_text(text)
    run = user.axiowl("setup", "claude", "--yes")
    assert run.exit_code == 1
    assert str(user.claude.settings_file) in run.stdout + run.stderr
    assert (user.claude.settings_file.read_text(), servers(user)) == (text, {})


def test_settings_saved_by_notepad_are_read(user):
    text = json.dumps(user.claude.settings, indent=4).replace("\n", "\r\n")
    user.claude.settings_file.write_bytes(text.encode("utf-8-sig"))
    user.claude.set_up()
    user.axiowl("setup", "claude", "--remove", "--yes").ok()
    assert json.loads(user.claude.settings_file.read_bytes()) == user.claude.settings


def test_doctor_finds_a_stale_entry_and_another_state_root_and_set_up_mends_them(user):
    user.claude.set_up()
    [(name, check)] = failures(user, AXIOWL_HOME=str(user.scratch.home / "elsewhere")).items()
    assert name == "claude state root"
    assert str(user.scratch.root) in check["detail"]

    state = json.loads(user.claude.state_file.read_text())
    state["mcpServers"]["axiowl"]["command"] = "/moved/away/python"
    user.claude.state_file.write_text(json.dumps(state))
    [check] = failures(user).values()
    assert "/moved/away/python" in check["detail"]
    assert "axiowl setup claude" in check["fix"]
    user.claude.set_up()
    assert not failures(user)


def test_without_claude_code_nothing_fails_and_set_up_says_what_is_missing(user):
    user.claude.program.unlink()
    assert not failures(user)
    assert user.discover() == {}
    run = user.axiowl("setup", "claude", "--yes")
    assert "not on the PATH" in run.stdout + run.stderr
