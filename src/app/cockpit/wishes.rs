//! Does what scripts and portals may ask of the visitor.

use super::Cockpit;
use crate::{
    app::{travel::TravelRequest, venue::Venue},
    base::pose::Pose,
    overte::address::parse_viewpoint,
    scripts::Effect,
    stardust::presenter::Presenter,
};

impl Cockpit {
    pub(super) fn grant_wishes(&mut self, stage: &mut Presenter, venue: &mut Venue) {
        let head = self
            .visitor(stage)
            .filter(|_| venue.complete_at.is_some() && self.tabletop.is_none())
            .map(|visitor| visitor.head.position);
        let was_carried = std::mem::take(&mut self.was_carried);
        let link = head.and_then(|head| {
            venue
                .portals
                .entered(&venue.session.world, head, was_carried)
        });
        let portal = link.map(|(link, is_portal)| Effect::Travel {
            link: Some(link),
            is_portal,
        });
        for wish in std::mem::take(&mut venue.scripting.wishes)
            .into_iter()
            .chain(portal)
        {
            match wish {
                Effect::Teleport(position, rotation) => {
                    self.carry(stage, venue, Pose { position, rotation })
                }
                Effect::Announce(text) => self.announce(text),
                Effect::Travel { link, is_portal } => {
                    if let Some(feet) = link
                        .as_deref()
                        .filter(|link| link.starts_with('/'))
                        .and_then(parse_viewpoint)
                    {
                        self.carry(stage, venue, feet);
                        continue;
                    }
                    match link
                        .zip(venue.trip.as_ref())
                        .map(|(link, here)| here.follow(&link))
                        .transpose()
                    {
                        Err(error) => {
                            self.tell_of(format!("The portal leads nowhere: {error:#}"), false)
                        }
                        Ok(Some(trip)) if is_portal => self.set_out(trip),
                        Ok(None) if is_portal => self.go_back(),
                        Ok(trip) => self.ask(trip),
                    }
                }
                _ => {}
            }
        }
    }

    /// The question is not replaced while it is on show, or the answer could be to another.
    fn ask(&mut self, trip: Option<TravelRequest>) {
        if !self.has_refused {
            self.question.get_or_insert(trip);
            self.panel.open();
        }
    }
}
