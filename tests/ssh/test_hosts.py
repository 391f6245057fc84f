import pytest

from torc.model.errors import InvalidInput
from torc.schedulers.ssh.hosts import parse_host, parse_hosts, read_hosts


@pytest.mark.parametrize(
    ("address", "arguments"),
    [
        ("lab1", "-- lab1"),
        ("al.ice@lab-2.example:2222", "-l al.ice -p 2222 -- lab-2.example"),
        ("al@corp@lab", "-l al@corp -- lab"),
        ("[::1]:2222", "-p 2222 -- ::1"),
        ("2001:db8::1", "-- 2001:db8::1"),
    ],
)
def test_an_address_becomes_arguments(address, arguments):
    assert parse_host(address).ssh_arguments == arguments.split()


@pytest.mark.parametrize("text", ["-v", "a b", "a;b", "a:0", "a:70000", "a:", "@a", "..", "a,A"])
def test_what_is_no_host_or_is_repeated_is_refused(text):
    with pytest.raises(InvalidInput, match=r"not a host|twice"):
        parse_hosts([text])


def test_a_file_as_an_editor_saves_it(tmp_path):
    (file := tmp_path / "hosts").write_bytes(b"\xef\xbb\xbf# Lab\r\n a \r\n\r\nb:22 # slow\r\n")
    assert [host.address for host in read_hosts(file)] == ["a", "b:22"]
