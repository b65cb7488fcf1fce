"""A throwaway authority, and one certificate that it signs for loopback servers and clients."""

import subprocess


def issue_certificates(folder):
    """Write ca.crt, tls.crt and tls.key into `folder`."""
    folder.mkdir(exist_ok=True)
    request = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for arguments in (
        "-subj /CN=authority -keyout ca.key -out ca.crt -addext keyUsage=critical,keyCertSign",
        "-subj /CN=nats -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
        " -addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext extendedKeyUsage=serverAuth,clientAuth",
    ):
        subprocess.run(f"{request} {arguments}".split(), cwd=folder, check=True, capture_output=True)
    return folder
