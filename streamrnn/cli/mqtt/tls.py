"""Certificates: the broker's, ours, and what to do when either is refused."""

import os
import ssl

from streamrnn.cli.messages import CommandError

AUTHORITY, CERTIFICATE, KEY = "SSL_CERT_FILE", "STREAMRNN_MQTT_CERTIFICATE", "STREAMRNN_MQTT_KEY"
# OpenSSL's X509_V_ERR codes.
_UNKNOWN_AUTHORITY, _OUT_OF_DATE, _OTHER_NAME = (2, 18, 19, 20, 21), (9, 10), (62, 64)


def context() -> ssl.SSLContext:
    result = ssl.create_default_context()
    # Python 3.13 sets this, and so refuses an authority with no key usage, as Mosquitto's manual makes them.
    # The chain, the dates and the host's name are checked without it.
    result.verify_flags &= ~ssl.VERIFY_X509_STRICT
    certificate, key = os.environ.get(CERTIFICATE), os.environ.get(KEY) or None
    if certificate:
        _add_certificate(result, certificate, key)
    elif key:
        raise CommandError(f"{KEY} needs the key's certificate in {CERTIFICATE}")
    return result


def _add_certificate(to: ssl.SSLContext, certificate: str, key: str | None) -> None:
    def refuse_passphrase() -> str:  # OpenSSL would ask at a terminal, and a service has none.
        path = key or certificate
        raise CommandError(f"{path} has a passphrase. Make a key without one: openssl pkey -in KEY -out NEW")

    for path in filter(None, (certificate, key)):
        open(path, "rb").close()  # OpenSSL's error names no file.
    try:
        to.load_cert_chain(certificate, key, refuse_passphrase)
    except ssl.SSLError as error:
        raise CommandError(
            f"{certificate} and {key or 'the key in it'} are not a certificate and its key, in PEM form "
            f"({_in_words(error)}). Name them in {CERTIFICATE} and {KEY}"
        ) from error


def lasting_failure(error: OSError) -> str | None:
    """What is wrong and what to do, if it is a fault of TLS that trying again will not mend."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the broker's certificate is not trusted ({error.verify_message}). {_hint(error.verify_code)}"
    reason = _in_words(error)
    if "alert" in reason and any(
        word in reason for word in ("certificate", "unknown ca", "handshake failure", "decrypt", "denied")
    ):
        hint = f"It may want a client certificate that it trusts, in {CERTIFICATE} and {KEY}"
        return f"the broker refused the TLS connection ({reason}). {hint}"
    if any(words in reason for words in ("version", "unsupported protocol", "record layer")):
        return f"this port does not speak TLS 1.2 or later ({reason}). Without TLS, an address starts mqtt://"
    return None


def _in_words(error: OSError) -> str:
    if not isinstance(error, ssl.SSLError):
        return ""
    return (getattr(error, "reason", None) or "cannot be read").replace("_", " ").lower()


def _hint(code: int) -> str:
    if code in _OTHER_NAME:
        return "Write the host as its certificate does"
    if code in _OUT_OF_DATE:
        return "Check this machine's clock, or renew the certificate"
    if code not in _UNKNOWN_AUTHORITY:
        return "The broker needs a new one"
    if not (path := os.environ.get(AUTHORITY)):
        return f"Name the certificate of a private authority in {AUTHORITY}"
    fault = "does not hold its authority" if os.access(path, os.R_OK) else "cannot be read"
    return f"{AUTHORITY} is {path}, which {fault}"
