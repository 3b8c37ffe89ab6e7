"""A token file or a certificate that is rewritten while the service runs."""

import ssl

import pytest
from websockets.exceptions import ConnectionClosed

from families import kill
from harness import TIMEOUT, Api, wait_until
from ways import Door, make_certificate, options_for, subprotocols

pytestmark = pytest.mark.once


def status_for(child, token):
    try:
        return Door(child.url, token=token).get("api/v1/status").status
    except OSError:  # the connections are closed as the token changes
        return None


def test_a_new_token_shuts_the_old_one_out_even_after_a_takeover(spawn, tmp_path):
    file = tmp_path / "token"
    file.write_text("old\n")
    child = spawn.profiled(
        """
        import os, time, liveflame
        os.chdir("/")
        if not os.fork():
            input()
            liveflame.status()  # by its reply, the owner has sent the new settings
            print("told")
        time.sleep(600)
        """,
        options=["--token-file", "token", "--paused"],
    )
    with Door(child.url).stream(subprotocols=subprotocols("old")) as stream:
        stream.recv(TIMEOUT)
        file.write_text("new\n")
        with pytest.raises(ConnectionClosed):
            while True:
                stream.recv(TIMEOUT)
    assert (status_for(child, "old"), status_for(child, "new")) == (401, 200)
    (entry,) = spawn.registry.iterdir()
    assert entry.read_bytes().endswith(b"token=new\0")

    file.unlink()
    child.send()
    child.expect("told")
    kill(child.pid)
    wait_until(lambda: status_for(child, "new") == 200)
    assert status_for(child, "old") == 401


@pytest.mark.parametrize("closed", ["older", "newer"])
def test_closing_another_server_does_not_bring_an_old_token_back(spawn, tmp_path, closed):
    file = tmp_path / "token"
    file.write_text("old\n")
    child = spawn.plain(
        f"""
        import os, time, liveflame
        older = liveflame.serve(port=0) if {closed == "older"} else None
        kept = liveflame.serve(port=0, token_file="token")
        other = older or liveflame.serve(port=0)
        print(kept.url)
        input()
        other.close()
        if not os.fork():
            liveflame.status()  # by its reply, the owner has sent its settings
            print("told")
        time.sleep(600)
        """
    )
    kept = Api(child.readline())
    file.write_text("new\n")
    wait_until(lambda: status_for(kept, "new") == 200)
    file.unlink()
    child.send()
    child.expect("told")
    kill(child.pid)
    wait_until(lambda: 200 in (status_for(kept, "old"), status_for(kept, "new")))
    assert (status_for(kept, "old"), status_for(kept, "new")) == (401, 200)


@pytest.mark.slow
def test_a_new_certificate_is_served_once_its_key_is_there(spawn, tmp_path):
    child = spawn.profiled("input()", options=options_for("tls", tmp_path))
    trusts_old = Door(child.url, tmp_path)
    certificate, key = make_certificate(tmp_path, "next")
    certificate.replace(tmp_path / "tls.crt")
    trusts_new = Door(child.url, tmp_path)
    wait_until(lambda: "the old certificate stays in use" in child.stderr)
    trusts_old.get("healthz").ok()

    def is_trusted(door):
        try:
            return door.get("healthz").ok()
        except ssl.SSLCertVerificationError:
            return False

    key.replace(tmp_path / "tls.key")
    wait_until(lambda: is_trusted(trusts_new))
    assert not is_trusted(trusts_old)
    assert child.stderr.count("stays in use") == 1
