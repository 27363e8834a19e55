"""What a vendor publishes beside a bundle: a short certificate, and a badge."""

import base64
import binascii
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import yaml
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from pydantic import Field

from gpu_conformance.errors import InputError
from gpu_conformance.report import html
from gpu_conformance.report.certification.bundle import sha256
from gpu_conformance.report.certification.certificate import Certificate
from gpu_conformance.report.certification.release import Release
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.userfiles import FileModel, load

_HEAD = "# A certificate of gpu-operator-conformance."
_BADGE_MARK = "<title>GPU operator conformance"
_LETTER_PIXELS, _MARGIN_PIXELS = 6.5, 12


class Published(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    certified: bool
    grade: str
    catalogue: str
    musts_judged: int
    musts_in_catalogue: int
    musts_failed: list[str]
    profiles: list[str]
    target: str
    chart: str
    operator: str
    date: str
    submitter: str
    platform: str
    bundle: str

    @classmethod
    def of(cls, certificate: Certificate, run: RunFacts, bundle: Path) -> "Published":
        chart, image = certificate.chart, run.image
        return cls(
            schema=1,
            certified=certificate.certified,
            grade=certificate.grade,
            catalogue=certificate.harness_version,
            musts_judged=certificate.musts_judged,
            musts_in_catalogue=len(Release.named(certificate.harness_version).requirements),
            musts_failed=certificate.failed,
            profiles=[each.name for each in certificate.profiles if each.certified],
            target=certificate.target,
            chart=f"{chart.name} {chart.version} {chart.digest}" if chart else "",
            operator=image.digest if image else run.local_program_digest or "",
            date=f"{run.began:%Y-%m-%d}",
            submitter=certificate.submitter,
            platform=certificate.platform,
            bundle=f"sha256:{sha256(bundle)}",
        )

    def write(self, bundle: Path) -> tuple[Path, Path]:
        certificate, badge = paths_beside(bundle)
        fields = yaml.safe_dump(
            self.model_dump(by_alias=True), sort_keys=False, allow_unicode=True, width=200
        )
        check = "# To check it: gpu-conformance verify BUNDLE --certificate THIS_FILE"
        certificate.write_text(f"{_HEAD}\n{check}\n{fields}", encoding="utf-8")
        badge.write_text(self._badge(), encoding="utf-8")
        return certificate, badge

    def differences(self, file: Path) -> Iterator[str]:
        claimed = load(file, Published)
        for name in type(self).model_fields:
            if (said := getattr(claimed, name)) != (found := getattr(self, name)):
                yield f"{file.name} says `{name}: {said}`, but the bundle gives {found}"

    def _badge(self) -> str:
        state = "certified" if self.certified else "not certified"
        judged = f"{self.musts_judged} of {self.musts_in_catalogue} MUSTs judged"
        texts = (f"GPU operator conformance {self.catalogue}", f"{state}, {self.grade}, {judged}")
        widths = [round(len(each) * _LETTER_PIXELS) + _MARGIN_PIXELS for each in texts]
        return html.page("badge.svg", texts=texts, widths=widths, certified=self.certified)


def paths_beside(bundle: Path) -> tuple[Path, Path]:
    stem = bundle.name.removesuffix(".zip")
    return bundle.with_name(f"{stem}.certificate.yaml"), bundle.with_name(f"{stem}.badge.svg")


def check_replaceable(bundle: Path) -> None:
    for path, mark in zip(paths_beside(bundle), (_HEAD, _BADGE_MARK), strict=True):
        if path.exists() and not (path.is_file() and mark.encode() in path.read_bytes()):
            raise InputError(f"{path} exists and is not from `certify`: give another --output")


def is_signed(file: Path, signature: Path, key: Path) -> bool:
    """As `openssl dgst -sha256 -sign` or `cosign sign-blob --key` sign, or with Ed25519."""
    data, signed = file.read_bytes(), signature.read_bytes()
    with suppress(binascii.Error):
        signed = base64.b64decode(b"".join(signed.split()), validate=True)
    try:
        match public := serialization.load_pem_public_key(key.read_bytes()):
            case ec.EllipticCurvePublicKey():
                public.verify(signed, data, ec.ECDSA(hashes.SHA256()))
            case rsa.RSAPublicKey():
                public.verify(signed, data, padding.PKCS1v15(), hashes.SHA256())
            case ed25519.Ed25519PublicKey():
                public.verify(signed, data)
            case _:
                raise ValueError
    except InvalidSignature:
        return False
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(f"{key} is no public key in PEM, for ECDSA, RSA or Ed25519") from None
    return True
