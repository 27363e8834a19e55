"""The certificate and the badge that a vendor publishes beside a bundle."""

import base64
from xml.etree import ElementTree

import pytest
import yaml
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gpu_conformance.cli.verify import verify
from gpu_conformance.errors import InputError
from gpu_conformance.report.certification import bundle, release
from gpu_conformance.report.certification.certificate import assess
from gpu_conformance.report.certification.published import Published, check_replaceable
from support_reports import DATA, Stored


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(release, "FOLDER", DATA / "releases")
    stored = Stored("passing", tmp_path)
    stored.set_facts(submitter="<Acme> & Co: #1")
    outcome = stored.write()
    certificate = assess(outcome, release.Release.named("0.0.1"))
    bundle.write(stored.folder, certificate, path := tmp_path / "acme.zip")
    return path, *Published.of(certificate, outcome.report.run, path).write(path)


def test_both_show_the_grade_the_catalogue_and_how_much_was_judged(files):
    path, certificate, badge = files
    said = yaml.safe_load(certificate.read_text())
    judged = f"{said['musts_judged']} of {said['musts_in_catalogue']} MUSTs judged"

    assert verify(path, certificate=certificate) == 0
    assert (said["bundle"], said["musts_judged"] > 0) == (f"sha256:{bundle.sha256(path)}", True)
    title = ElementTree.parse(badge).getroot()[0].text
    assert title == f"GPU operator conformance 0.0.1: certified, simulated, {judged}"


@pytest.mark.parametrize("lie", [{"grade": "real"}, {"musts_judged": 999}, {"bundle": "sha256:0"}])
def test_a_certificate_that_says_more_than_its_bundle_is_refused(files, lie, capsys):
    path, certificate, _ = files
    certificate.write_text(yaml.safe_dump(yaml.safe_load(certificate.read_text()) | lie))

    assert verify(path, certificate=certificate) == 1
    assert f"says `{next(iter(lie))}: " in capsys.readouterr().out


@pytest.mark.parametrize("encode", [bytes, base64.b64encode], ids=["openssl", "cosign"])
def test_a_signature_counts_only_for_its_file_and_its_key(files, tmp_path, encode):
    path, certificate, _ = files
    signer, signature, key = ec.generate_private_key(ec.SECP256R1()), tmp_path / "s", tmp_path / "k"
    signature.write_bytes(encode(signer.sign(certificate.read_bytes(), ec.ECDSA(hashes.SHA256()))))
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    key.write_bytes(signer.public_key().public_bytes(*form))

    assert verify(path, certificate=certificate, signature=signature, key=key) == 0
    assert verify(path, signature=signature, key=key) == 1
    with pytest.raises(InputError, match="no public key"):
        verify(path, signature=signature, key=signature)


def test_only_an_earlier_certificate_is_replaced(files):
    path, certificate, _ = files
    check_replaceable(path)
    certificate.write_text("mine")

    with pytest.raises(InputError, match="is not from `certify`"):
        check_replaceable(path)
