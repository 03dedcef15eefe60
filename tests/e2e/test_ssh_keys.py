"""jq-ssh takes the keys that `ssh` would, and trusts the hosts that it would."""

import pytest
from sshd import USER, make_key


def log_in(queue, server, *options, **more):
    options = [word for option in options for word in ("-o", option)]
    return queue.run("jq-ssh", "-F", server.config, *options, server.name, "touch ran", **more)


def refusal(queue, server, *options):
    message = log_in(queue, server, *options, code=255).stderr
    assert not (server.home / "ran").exists()
    return message


def replace_key(server, kind, *options):
    server.key.unlink()
    server.authorized_keys.write_text(make_key(server.key, kind, *options))


KINDS = [("ed25519",), ("ecdsa",), ("rsa", "-b", "2048")]


@pytest.mark.parametrize("kind", [*KINDS, ("ecdsa", "-m", "PEM")], ids=" ".join)
def test_a_key_works_from_its_file_and_from_the_agent(queue, sshd, agent, kind):
    replace_key(sshd, *kind)
    log_in(queue, sshd)
    queue.run("ssh-add", sshd.key, env=agent)
    sshd.key.unlink()
    sshd.key.with_suffix(".pub").unlink()
    log_in(queue, sshd, "IdentityAgent=SSH_AUTH_SOCK", "IdentitiesOnly=no", env=agent)
    log_in(queue, sshd, "IdentityAgent=SSH_AUTH_SOCK", env=agent, code=255)


def test_a_key_with_a_passphrase_must_be_in_the_agent(queue, sshd, agent):
    for number in range(7):  # More than the host allows tries.
        make_key(queue.folder / f"other{number}")
        queue.run("ssh-add", f"other{number}", env=agent)
    options = ["IdentityAgent=SSH_AUTH_SOCK", "IdentitiesOnly=no"]
    assert "IdentitiesOnly" in log_in(queue, sshd, *options, env=agent, code=255).stderr

    queue.run("ssh-add", sshd.key, env=agent)
    queue.run("ssh-keygen", "-p", "-a", "1", "-N", "open sesame", "-f", sshd.key)
    sshd.key.with_suffix(".pub").unlink()
    assert f"has a passphrase, so it must be in the agent: run 'ssh-add {sshd.key}'" in refusal(
        queue, sshd
    )
    log_in(queue, sshd, *options, env=agent)


def test_a_user_certificate_is_offered(queue, sshd):
    sshd.authorized_keys.write_text("cert-authority " + make_key(queue.folder / "authority"))
    assert f"cannot log in to server as {USER}: it did not accept {sshd.key}" in refusal(
        queue, sshd
    )
    queue.run("ssh-keygen", "-s", "authority", "-I", "test", "-n", USER, f"{sshd.key}.pub")
    log_in(queue, sshd)


def test_a_key_file_is_found_by_its_tokens_past_one_that_is_broken(queue, sshd):
    sshd.key.rename(queue.folder / f"key for {sshd.address}")
    sshd.key.with_suffix(".pub").unlink()
    assert "found no key to offer" in refusal(queue, sshd)
    (queue.folder / "broken").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n")
    options = ["IdentityFile=broken", 'IdentityFile="${KEYS}/key for %h"']
    log_in(queue, sshd, *options, env={"KEYS": str(queue.folder)})


@pytest.mark.parametrize(
    ("lines", "is_trusted"),
    [
        ("# note\r\nnonsense\n|1|\nx ssh-rsa ===\n\tother,{name}\t{key} comment\r", True),
        ("[127.0.?.*]:* {key}", True),
        ("127.0.0.1 {key}", True),
        ("{name} {other}\n{name} {key}", True),
        ("[127.*]:*,!{name} {key}", False),
        ("[127.0.0.1]:1 {key}", False),
        ("#{name} {key}", False),
        ("{name} {other}\n127.0.0.1 {key}", False),
        ("{name} {key}\n@revoked * {key}", False),
        ("@cert-authority {name} {key}", False),
    ],
)
def test_known_hosts_mean_what_they_mean_to_openssh(queue, sshd, lines, is_trusted):
    other = make_key(queue.folder / "other")
    text = lines.format(name=sshd.known_as, key=sshd.host_public_key, other=other)
    sshd.known_hosts.write_text(text)
    status = 0 if is_trusted else 255
    log_in(queue, sshd, code=status)
    assert sshd.logins() == is_trusted
    sshd.run("true", code=status)


def test_hashed_names_and_aliases_are_found(queue, sshd):
    queue.run("ssh-keygen", "-H", "-f", sshd.known_hosts)
    assert "is not known" in refusal(queue, sshd, "HostKeyAlias=nickname")
    log_in(queue, sshd)
    elsewhere = queue.folder / "known hosts"
    elsewhere.write_text(f"nickname {sshd.host_public_key}")
    log_in(queue, sshd, "HostKeyAlias=nickname", f'UserKnownHostsFile=/nowhere "{elsewhere}"')


@pytest.mark.parametrize("kind", KINDS[1:], ids=" ".join)
def test_the_host_is_asked_for_the_type_of_key_on_record(queue, make_sshd, kind):
    public = make_key(queue.folder / "second", *kind)
    server = make_sshd(settings=[f"HostKey {queue.folder}/second"])
    server.known_hosts.write_text(f"{server.known_as} {public}\n")
    log_in(queue, server)


def test_a_new_host_is_recorded_only_if_the_configuration_says_so(queue, sshd):
    sshd.known_hosts.write_text("# no newline")
    fingerprint = queue.run("ssh-keygen", "-lf", sshd.host_key).stdout.split()[1]
    assert (
        f"({fingerprint}) is not known; to check and record it, run: "
        f"ssh -F {sshd.config} server true"
    ) in refusal(queue, sshd)
    log_in(queue, sshd, "StrictHostKeyChecking=accept-new", "HashKnownHosts=yes")
    assert sshd.known_hosts.read_text().startswith("# no newline\n|1|")
    sshd.run("true")
    log_in(queue, sshd, "StrictHostKeyChecking=yes")


@pytest.mark.parametrize("strictness", ["ask", "accept-new", "no"])
def test_a_changed_key_is_refused_with_the_way_to_forget_it(queue, sshd, strictness):
    sshd.known_hosts.write_text(f"\n{sshd.known_as} {make_key(queue.folder / 'old')}\n")
    message = refusal(queue, sshd, f"StrictHostKeyChecking={strictness}")
    assert f"has changed from the one at {sshd.known_hosts}:2" in message
    queue.run("sh", "-c", message.partition("run: ")[2].partition(";")[0])
    assert "is not known" in refusal(queue, sshd)


def test_a_list_of_revoked_keys_is_not_ignored(queue, sshd):
    assert "revoked by file" in refusal(queue, sshd, f"RevokedHostKeys={sshd.host_key}.pub")
    log_in(queue, sshd, f"RevokedHostKeys={sshd.key}.pub")
