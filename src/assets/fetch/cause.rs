//! Why a request failed, in plain words.

use std::{error::Error, io};

use rustls::CertificateError;

use crate::base::text::printable;

pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error
        .downcast_ref::<io::Error>()
        .and_then(io::Error::get_ref);
    let cause = wrapped.map(|wrapped| wrapped as _).or(error.source());
    cause.map_or(error, root_cause)
}

/// With what to do about it.
pub fn tls_failure(error: &reqwest::Error) -> Option<&'static str> {
    root_cause(error).downcast_ref().map(in_plain_words)
}

fn in_plain_words(error: &rustls::Error) -> &'static str {
    use CertificateError::*;
    match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            Expired | ExpiredContext { .. } => {
                "its certificate has expired; tell its owner, or check this computer's date"
            }
            NotValidYet | NotValidYetContext { .. } => {
                "its certificate is not valid yet; check this computer's date"
            }
            NotValidForName | NotValidForNameContext { .. } => {
                "its certificate is for another name; check the address, or whether the network wants you to sign in"
            }
            Other(_) => {
                "its certificate cannot be trusted, as when it is self-signed and marked CA:TRUE; tell its owner"
            }
            _ => {
                "its certificate is not from an authority that this computer trusts; if you trust it, name it in SSL_CERT_FILE"
            }
        },
        rustls::Error::InvalidMessage(_) => {
            "it does not speak https on that port; try http: in its address"
        }
        _ => {
            "it offers no secure connection that is still thought safe, or none for that name; tell its owner"
        }
    }
}

pub fn describe(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        return "it does not answer".to_owned();
    }
    let cause = root_cause(error).to_string().to_lowercase();
    printable(cause.split(" (os error").next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn each_fault_of_a_certificate_has_its_own_advice() {
        let other = rustls::OtherError(Arc::new(io::Error::other("CaUsedAsEndEntity")));
        for (fault, advice) in [
            (CertificateError::Expired, "has expired"),
            (CertificateError::NotValidYet, "not valid yet"),
            (CertificateError::NotValidForName, "for another name"),
            (CertificateError::UnknownIssuer, "SSL_CERT_FILE"),
            (CertificateError::Other(other), "CA:TRUE"),
        ] {
            let words = in_plain_words(&fault.into());
            assert!(words.contains(advice), "{words}");
        }
    }
}
