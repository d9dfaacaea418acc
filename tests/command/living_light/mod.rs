//! Light in a live session, while it is edited and while things and the visitor move.

mod edits;
mod haze;
mod loading;
mod movement;
mod wall;
