//! What a world may reach, judged by where it came from.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// May read local files, and fetch from anywhere.
    Disk,
    /// May fetch from anywhere.
    PrivateNetwork,
    /// May fetch from public addresses only.
    Public,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "it leads to this computer or a private network, which content from a public address may not \
     reach; if you trust it, read it from a folder with --map"
)]
pub struct PrivateAddress;

impl Trust {
    pub fn of_address(ip: IpAddr) -> Self {
        let is_private = match ip {
            IpAddr::V4(ip) => is_private_v4(ip),
            IpAddr::V6(ip) => embedded_v4(ip).map_or_else(|| is_private_v6(ip), is_private_v4),
        };
        if is_private {
            Self::PrivateNetwork
        } else {
            Self::Public
        }
    }
}

fn is_private_v4(ip: Ipv4Addr) -> bool {
    let is_this_network = ip.octets()[0] == 0;
    let is_carrier_nat = matches!(ip.octets(), [100, 64..128, ..]);
    let is_multicast_or_reserved = ip.octets()[0] >= 224;
    ip.is_loopback()
        || ip.is_private()
        || ip.is_link_local()
        || is_this_network
        || is_carrier_nat
        || is_multicast_or_reserved
}

fn is_private_v6(ip: Ipv6Addr) -> bool {
    let is_site_local = matches!(ip.segments(), [0xfec0..=0xfeff, ..]);
    let is_local_nat64 = matches!(ip.segments(), [0x64, 0xff9b, 1, ..]);
    ip.is_unique_local()
        || ip.is_unicast_link_local()
        || ip.is_multicast()
        || is_site_local
        || is_local_nat64
}

/// Mapped, compatible, NAT64 and 6to4 forms. `::` and `::1` come out in 0.0.0.0/8.
fn embedded_v4(ip: Ipv6Addr) -> Option<Ipv4Addr> {
    match ip.segments() {
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

pub fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(ip.into()),
        Host::Domain(_) => None,
    }
}

/// Hands the connection only public addresses, so that the one checked is the one used.
pub struct PublicResolver(pub fn(IpAddr) -> Trust);

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let trust_of_address = self.0;
        Box::pin(async move {
            let public: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0))
                .await?
                .filter(|address| trust_of_address(address.ip()) == Trust::Public)
                .collect();
            if public.is_empty() {
                return Err(PrivateAddress.into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_judged_in_every_spelling() {
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 \
            169.254.1.1 100.64.0.0 100.127.255.255 224.0.0.1 255.255.255.255 :: ::1 fe80::1 \
            fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 \
            64:ff9b::192.168.0.1 64:ff9b:1::1 2002:c0a8:1::1";
        let public = "203.0.113.7 172.32.0.1 100.63.255.255 100.128.0.0 2001:db8::1 \
            ::ffff:203.0.113.7 64:ff9b::203.0.113.7";
        for (addresses, trust) in [(private, Trust::PrivateNetwork), (public, Trust::Public)] {
            for address in addresses.split(' ') {
                assert_eq!(
                    Trust::of_address(address.parse().unwrap()),
                    trust,
                    "{address}"
                );
            }
        }
        for url in ["http://2130706433/", "http://0x7f.1/", "http://127.1./"] {
            let address = literal_address(&url.parse().unwrap());
            assert_eq!(address, Some(Ipv4Addr::LOCALHOST.into()), "{url}");
        }
    }
}
