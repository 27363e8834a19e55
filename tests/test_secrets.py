import base64
import json

import pytest

from gpu_conformance.report.scrub import Scrubber
from gpu_conformance.report.secrets import HIDDEN, Secrets
from support_reports import FLAP, REBOOT, Stored

TOKEN = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJub2JvZHkifQ.c2lnbmF0dXJl"
KEY = "-----BEGIN RSA PRIVATE KEY-----\nTm90QVJlYWxLZXk\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    "values",
    [
        {"registry": {"password": "s3cr3t"}},
        {"licenseKey": "s3cr3t"},
        {"env": [{"name": "NGC_API_KEY", "value": "s3cr3t"}]},
        {"credentials": {"anything": ["s3cr3t"]}},
        {"proxy": "http://me:s3cr3t@proxy:3128"},
        {"args": ["--token", "s3cr3t"]},
        {"args": ["--client-secret=s3cr3t"]},
        {"config": "host: a\npassword: s3cr3t\n"},
        {"copy": "again s3cr3t", "token": "s3cr3t"},
        {"tls": {"key": KEY.replace("Tm90", "s3cr3t")}},
    ],
)
def test_a_secret_among_the_values_is_taken_out(values):
    text = json.dumps(Secrets().values(values))

    assert "s3cr3t" not in text
    assert HIDDEN in text


def test_what_only_refers_to_a_secret_stays():
    values = {
        "imagePullSecrets": ["registry-login"],
        "licensing": {"secretName": "licence", "tokenPath": "/run/token", "password": ""},
        "tolerations": [{"key": "token", "value": "yes"}],
        "spread": {"topologyKey": "zone"},
        "automountServiceAccountToken": True,
        "volumes": [{"name": "tls", "secret": {"secretName": "tls", "defaultMode": 420}}],
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
    }

    assert Secrets().values(values) == values


@pytest.mark.parametrize(
    ("line", "cleaned"),
    [
        (f"sent {TOKEN} twice", "sent [redacted] twice"),
        ('{"password":"a b","user":"me"}', '{"password":[redacted],"user":"me"}'),
        ("Authorization: Bearer abcdefghijklmnop", "Authorization: [redacted] [redacted]"),
        ("pull api_key=abc&tag=1", "pull api_key=[redacted]&tag=1"),
        ("label t4-1 nvidia.com/mig.config=all-1g.10gb", None),
    ],
)
def test_a_secret_in_a_line_of_text_is_taken_out(line, cleaned):
    assert Secrets().text(line) == (cleaned or line)


def test_the_repeat_command_keeps_all_but_the_secret():
    secrets = Secrets()
    secrets.data({"env": [{"name": "TOKEN", "value": "x1"}]})

    command = secrets.command(r"run '--set=a=1,db.password=p\,q=r,env[0].value=x1' --defect=d")

    assert command == "run '--set=a=1,db.password=[redacted],env[0].value=[redacted]' --defect=d"


def test_a_charts_secret_is_known_in_either_encoding():
    secrets, encoded = Secrets(), base64.b64encode(b"open-sesame").decode()
    secrets.learn_secret({"data": {"anything": encoded}})

    assert secrets.text(f"read open-sesame from {encoded}") == "read [redacted] from [redacted]"


def test_scrubbing_evidence_takes_out_secrets_and_changes_no_verdict(tmp_path):
    stored = Stored("failing", tmp_path)
    before, untouched = stored.write().results, stored.path(REBOOT).read_text()
    # Two of the secrets are words that checkers read.
    words = {"A_TOKEN": "s3cr3t-value", "PASSWORD": "Running", "SECRET": "nvidia"}
    env = [{"name": name, "value": value} for name, value in words.items()]

    def plant(entries):
        for obj in (entry["data"]["object"] for entry in entries if entry["type"] == "object"):
            if obj["kind"] == "Pod":
                obj["spec"]["containers"][0]["env"] = env
                obj["metadata"]["annotations"] = {"last-applied": json.dumps({"env": env})}

    stored.edit_entries(FLAP, plant)
    lines = ["using s3cr3t-value", *KEY.splitlines(), "ready"]
    stored.path(FLAP, ".log").write_text("".join(f"1.0 pod/c {line}\n" for line in lines))

    Scrubber(Secrets()).folder(stored.evidence)

    assert "s3cr3t" not in stored.path(FLAP).read_text()
    assert stored.path(FLAP, ".log").read_text().splitlines() == [
        "1.0 pod/c using [redacted]",
        *["1.0 pod/c [redacted]"] * 3,
        "1.0 pod/c ready",
    ]
    assert stored.path(REBOOT).read_text() == untouched
    assert stored.write().results == before
