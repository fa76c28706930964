import { generateKeyPairSync, randomBytes } from 'node:crypto';
import forge from 'node-forge';

const { pki } = forge;
const DAY = 86_400_000;

/** A certificate for localhost and its key, in PEM. Without an issuer it is an authority. */
export function makeCertificate(commonName, issuer?, days = 100) {
  const key = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs1',
    format: 'pem',
  });
  const privateKey = pki.privateKeyFromPem(key);
  const certificate = pki.createCertificate();
  const subject = [
    { name: 'organizationName', value: 'Example' },
    { name: 'commonName', value: commonName },
  ];
  certificate.publicKey = pki.setRsaPublicKey(privateKey.n, privateKey.e);
  certificate.serialNumber = `01${randomBytes(8).toString('hex')}`;
  certificate.validity.notBefore = new Date(Date.now() - DAY);
  certificate.validity.notAfter = new Date(Date.now() + days * DAY);
  certificate.setSubject(subject);
  certificate.setIssuer(issuer?.subject ?? subject);
  certificate.setExtensions([
    { name: 'basicConstraints', cA: !issuer },
    { name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] },
  ]);
  certificate.sign(issuer?.privateKey ?? privateKey, forge.md.sha256.create());
  return { cert: pki.certificateToPem(certificate), key, subject, privateKey };
}
