//! The servers behind the domain-server: their pings, and whose packet is whose.

use std::net::SocketAddrV4;

use uuid::Uuid;

use super::{
    ASSETS, AUDIO, AVATARS, ENTITIES, Link, LocalDomain, MESSAGES, SCRIPTS, SERVERS, edits,
    entity_server::Stream, tree::Tree,
};
use crate::{
    base::clock::{Micros, SECOND},
    entity::feed::Admission,
    overte::{
        atp::packets::AssetRequest,
        nodes::{Channel, PUNCH_INTERVAL, Ping},
        packet::{Packet, PacketType},
        transport::Delivery,
        wire::Parsed,
    },
};

impl LocalDomain {
    pub(super) fn handle_node(
        &mut self,
        server: usize,
        packet: &Packet,
        from: SocketAddrV4,
        now: Micros,
    ) -> Parsed<()> {
        let mut visitors = self.visitors.values_mut();
        let Some(visitor) = visitors.find(|visitor| Some(visitor.local_id) == packet.source) else {
            return Ok(());
        };
        let sender = visitor.session_id;
        let permissions = visitor.permissions(self.permissions);
        let link = &mut visitor.links[server];
        link.address.get_or_insert(from);
        let mut client = Channel {
            transport: &mut self.servers[server].transport,
            to: from,
            seal: link.seal,
        };
        match (packet.kind, server) {
            (PacketType::PING, _) => {
                let ping = Ping::parse(&packet.body)?;
                // The client has dropped its state for this server, which does the same.
                let starts_over = ping.tail > link.connection_id;
                if starts_over {
                    *link = Link {
                        active: false,
                        connection_id: ping.tail,
                        next_ping: now,
                        ..*link
                    };
                    client.transport.forget(from);
                    visitor.stream.take_if(|_| server == ENTITIES);
                }
                client.send(
                    PacketType::PING_REPLY,
                    &ping.reply(now).encode(),
                    Delivery::Unreliable,
                );
                if starts_over {
                    self.forget(server, sender);
                }
            }
            (PacketType::PING_REPLY, _) => {
                link.active |= Ping::parse(&packet.body)?.route != Ping::KEEP_ALIVE
            }
            (_, AVATARS) => self.avatars.handle(sender, packet, self.generation)?,
            (_, AUDIO) => self.audio.handle(sender, packet)?,
            (_, MESSAGES) => self.messages.handle(sender, packet)?,
            (_, SCRIPTS) => self.calls.handle(sender, packet)?,
            // Until then, whatever a server would send is thrown away.
            _ if !link.active => {}
            (_, ENTITIES) if edits::KINDS.contains(&packet.kind) => {
                if let Some(stream) = &mut visitor.stream {
                    stream.note_edit(&packet.body)?;
                }
                let edit = |tree: &mut Tree| edits::apply(tree, sender, packet, permissions, now);
                // A script may edit many times a second, and must not keep rewriting the world's file.
                let changed = match visitor.is_script_server {
                    true => self.tree.without_journal(edit),
                    false => edit(&mut self.tree),
                }?;
                self.announce(&changed);
            }
            (kind, ENTITIES) => {
                Stream::handle(&mut visitor.stream, kind, &packet.body, &self.tree, now)?
            }
            (kind, ASSETS) => {
                let (id, request) = AssetRequest::parse(kind, &packet.body)?;
                let reply = self
                    .assets
                    .answer(&request, permissions & Admission::UPLOAD != 0);
                let (kind, body, delivery) = reply.encode(id, &request);
                client.send(kind, &body, delivery);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn forget(&mut self, server: usize, session: Uuid) {
        match server {
            AVATARS => self.avatars.forget(session),
            AUDIO => self.audio.forget(session),
            MESSAGES => self.messages.forget(session),
            _ => {}
        }
    }

    pub(super) fn poll_servers(&mut self, now: Micros) {
        let mut letters: [_; SERVERS] = Default::default();
        letters[AVATARS] = self.avatars.poll(now, self.generation);
        letters[AUDIO] = self.audio.poll(now);
        letters[MESSAGES] = self.messages.poll();
        letters[SCRIPTS] = self.calls.poll();
        for visitor in self.visitors.values_mut() {
            for (server, link) in visitor.links.iter_mut().enumerate() {
                let Some(to) = link.address else { continue };
                let mut client = Channel {
                    transport: &mut self.servers[server].transport,
                    to,
                    seal: link.seal,
                };
                if now >= link.next_ping {
                    let (route, interval) = if link.active {
                        (Ping::KEEP_ALIVE, SECOND)
                    } else {
                        (Ping::LOCAL, PUNCH_INTERVAL)
                    };
                    link.next_ping = now + interval;
                    let ping = Ping {
                        route,
                        time: now,
                        tail: link.connection_id,
                    };
                    client.send(PacketType::PING, &ping.encode(), Delivery::Unreliable);
                }
                if let (ENTITIES, Some(stream)) = (server, &mut visitor.stream) {
                    stream.poll(&self.tree, &mut client, now);
                }
                for (_, kind, body, delivery) in letters[server]
                    .iter()
                    .filter(|letter| letter.0 == visitor.session_id)
                {
                    client.send(*kind, body, *delivery);
                }
            }
        }
    }
}
