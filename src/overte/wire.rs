//! Field encodings shared by packet bodies. Raw fields are little-endian, Qt's are big-endian.

use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::{Buf, BufMut, TryGetError};
use glam::Vec3;
use uuid::Uuid;

pub const QT_NULL_LENGTH: u32 = u32::MAX;
const UDP_SOCKET: u8 = 1;
const HOST_IPV4: u8 = 0;
const HOST_IPV6: u8 = 1;
const HOST_ANY: u8 = 2;
const HOST_NULL: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a packet is malformed: {0}")]
pub struct Malformed(pub &'static str);

pub type Parsed<T> = Result<T, Malformed>;

impl From<TryGetError> for Malformed {
    fn from(_: TryGetError) -> Self {
        Self("it ends too soon")
    }
}

/// A port, and a host unless the sender left it for the receiver to fill in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Socket {
    pub host: Option<Ipv4Addr>,
    pub port: u16,
}

impl Socket {
    pub fn or_host(self, host: Ipv4Addr) -> SocketAddrV4 {
        SocketAddrV4::new(self.host.unwrap_or(host), self.port)
    }
}

impl From<SocketAddrV4> for Socket {
    fn from(address: SocketAddrV4) -> Self {
        Self {
            host: Some(*address.ip()),
            port: address.port(),
        }
    }
}

pub trait ReadFields<'a>: Buf + Sized {
    fn slice(&mut self, length: usize) -> Parsed<&'a [u8]>;

    fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let mut array = [0; N];
        self.try_copy_to_slice(&mut array)?;
        Ok(array)
    }

    fn flag(&mut self) -> Parsed<bool> {
        Ok(self.try_get_u8()? != 0)
    }

    fn uuid(&mut self) -> Parsed<Uuid> {
        self.array().map(Uuid::from_bytes)
    }

    /// UTF-8 after a little-endian u16 length.
    fn short_text(&mut self) -> Parsed<String> {
        let length = self.try_get_u16_le()?;
        Ok(String::from_utf8_lossy(self.slice(length.into())?).into_owned())
    }

    /// UTF-8 after a little-endian u32 length.
    fn long_text(&mut self) -> Parsed<String> {
        let length = self.try_get_u32_le()?;
        Ok(String::from_utf8_lossy(self.slice(length as usize)?).into_owned())
    }

    fn floats<const N: usize>(&mut self) -> Parsed<[f32; N]> {
        let mut floats = [0.0; N];
        for float in &mut floats {
            *float = self.try_get_f32_le()?;
        }
        Ok(floats)
    }

    fn vec3(&mut self) -> Parsed<Vec3> {
        self.floats().map(Vec3::from)
    }

    fn qt_bytes(&mut self) -> Parsed<&'a [u8]> {
        match self.try_get_u32()? {
            QT_NULL_LENGTH => Ok(&[]),
            length => self.slice(length as usize),
        }
    }

    fn qt_text(&mut self) -> Parsed<String> {
        Ok(encoding_rs::UTF_16BE
            .decode_without_bom_handling(self.qt_bytes()?)
            .0
            .into_owned())
    }

    /// Servers bind IPv4 only, so any other host counts as missing.
    fn qt_address(&mut self) -> Parsed<Socket> {
        let host = match self.try_get_u8()? {
            HOST_IPV4 => Some(Ipv4Addr::from(self.try_get_u32()?)),
            HOST_IPV6 => {
                self.slice(16)?;
                self.qt_bytes()?;
                None
            }
            HOST_ANY | HOST_NULL => None,
            _ => return Err(Malformed("an address has an unknown tag")),
        };
        Ok(Socket {
            host,
            port: self.try_get_u16()?,
        })
    }

    fn qt_socket(&mut self) -> Parsed<Socket> {
        self.try_get_u8()?;
        self.qt_address()
    }
}

impl<'a> ReadFields<'a> for &'a [u8] {
    fn slice(&mut self, length: usize) -> Parsed<&'a [u8]> {
        self.split_off(..length)
            .ok_or(Malformed("it ends too soon"))
    }
}

pub trait WriteFields: BufMut {
    fn put_uuid(&mut self, id: Uuid) {
        self.put_slice(id.as_bytes());
    }

    /// Cuts what does not fit the u16 length.
    fn put_short_bytes(&mut self, bytes: &[u8]) {
        let length = u16::try_from(bytes.len()).unwrap_or(u16::MAX);
        self.put_u16_le(length);
        self.put_slice(&bytes[..length.into()]);
    }

    fn put_long_bytes(&mut self, bytes: &[u8]) {
        self.put_u32_le(bytes.len() as u32);
        self.put_slice(bytes);
    }

    fn put_floats<const N: usize>(&mut self, floats: impl Into<[f32; N]>) {
        for float in floats.into() {
            self.put_f32_le(float);
        }
    }

    fn put_qt_bytes(&mut self, bytes: &[u8]) {
        self.put_u32(bytes.len() as u32);
        self.put_slice(bytes);
    }

    fn put_qt_text(&mut self, text: &str) {
        self.put_qt_bytes(&Vec::from_iter(
            text.encode_utf16().flat_map(u16::to_be_bytes),
        ));
    }

    fn put_qt_socket(&mut self, socket: Socket) {
        self.put_u8(UDP_SOCKET);
        self.put_qt_address(socket);
    }

    fn put_qt_address(&mut self, socket: Socket) {
        match socket.host {
            Some(host) => {
                self.put_u8(HOST_IPV4);
                self.put_slice(&host.octets());
            }
            None => self.put_u8(HOST_NULL),
        }
        self.put_u16(socket.port);
    }
}

impl WriteFields for Vec<u8> {}

/// Reads items until nothing is left.
pub fn to_the_end<'a, T>(
    mut body: &'a [u8],
    mut item: impl FnMut(&mut &'a [u8]) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    std::iter::from_fn(|| (!body.is_empty()).then(|| item(&mut body))).collect()
}
