"""The state root: where it is, who can read it, and its locks and bell."""

import subprocess
import sys
import time
import winreg
from contextlib import closing

import pytest
import win32api
import win32security as security

from axiowl._core.bell import Bell, ring
from axiowl.plugin import is_locked, login_environment, try_lock
from axiowl.testing import eventually

ME = security.GetTokenInformation(
    security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY), security.TokenUser
)[0]
EVERYONE, SYSTEM, ADMINISTRATORS, OWNER = "S-1-1-0", "S-1-5-18", "S-1-5-32-544", "S-1-3-4"
ACCESS_LIST = security.DACL_SECURITY_INFORMATION


def strangers(path):
    entries = security.GetNamedSecurityInfo(
        str(path), security.SE_FILE_OBJECT, ACCESS_LIST
    ).GetSecurityDescriptorDacl()
    admitted = {security.ConvertSidToStringSid(entries.GetAce(n)[2]) for n in range(entries.GetAceCount())}
    return admitted - {security.ConvertSidToStringSid(ME), SYSTEM, ADMINISTRATORS, OWNER}


def share(folder):
    folder.mkdir()
    text = "D:(A;OICI;FA;;;WD)"
    entries = security.ConvertStringSecurityDescriptorToSecurityDescriptor(
        text, 1
    ).GetSecurityDescriptorDacl()
    security.SetNamedSecurityInfo(
        str(folder), security.SE_FILE_OBJECT, ACCESS_LIST, None, None, entries, None
    )
    assert EVERYONE in strangers(folder)
    return folder


def python(scratch, code, *arguments):
    """A program that has printed a line, and stays until it is killed."""
    script = f"import sys, time; from pathlib import Path; {code}; print(flush=True); time.sleep(3600)"
    argv = [sys.executable, "-c", script]
    child = subprocess.Popen(
        [*argv, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=scratch.env
    )
    assert child.stdout.readline()
    return child


def test_the_root_is_in_local_app_data_even_when_a_host_strips_that_variable(scratch):
    scratch.axiowl("send", "--to", "operator", "--body", "hi", env={"LOCALAPPDATA": ""}).ok()
    assert scratch.root == scratch.home / "AppData" / "Local" / "AxiOwl"
    assert len(scratch.axiowl("inbox", "--json").json["messages"]) == 1


@pytest.mark.parametrize("inside", ["new", "."], ids=["made in a shared folder", "shared already"])
def test_no_other_account_can_enter_the_root(scratch, inside):
    root = share(scratch.work / "shared") / inside
    scratch.axiowl("send", "--to", "operator", "--body", "secret", env={"AXIOWL_HOME": str(root)}).ok()
    assert (root / "axiowl.sqlite3").exists()
    assert not strangers(root)


def test_a_lock_excludes_threads_and_processes_until_its_holder_dies(scratch):
    path = scratch.work / "locks" / "one"
    with try_lock(path):
        assert try_lock(path) is None
    python(scratch, "from axiowl.plugin import try_lock; held = try_lock(Path(sys.argv[1]))", path)
    assert is_locked(path)
    scratch.end_processes()
    eventually(lambda: not is_locked(path))


def test_a_ring_wakes_every_listener_once_and_clears_away_the_dead(scratch):
    python(scratch, "from axiowl._core.bell import Bell; bell = Bell(Path(sys.argv[1]))", scratch.root)
    scratch.end_processes()
    with closing(Bell(scratch.root)) as first, closing(Bell(scratch.root)) as second:
        scratch.axiowl("send", "--to", "operator", "--body", "ring").ok()
        first.wait(3600)
        second.wait(3600)
        assert len(list((scratch.root / "bells").iterdir())) == 2
        started = time.monotonic()
        first.wait(0.3)
        assert time.monotonic() - started > 0.2
        first.interrupt()
        first.wait(3600)
    ring(scratch.root)
    assert not list((scratch.root / "bells").iterdir())


def test_an_agent_program_gets_the_users_saved_variables_and_not_the_hosts(scratch, monkeypatch):
    machine = r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment"
    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, machine) as key:
        saved = winreg.QueryValueEx(key, "PROCESSOR_IDENTIFIER")[0]
    with scratch.entered():
        monkeypatch.setenv("OF_THE_HOST", "secret")
        found = login_environment()
        monkeypatch.undo()
    assert found["PROCESSOR_IDENTIFIER"] == saved
    assert "OF_THE_HOST" not in found
    assert found["USERPROFILE"] == str(scratch.home)
    assert found["PATH"].startswith(str(scratch.bin))
