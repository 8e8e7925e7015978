mod downloads;
mod folders;
mod generation;
mod published;
mod stand_in;
mod support;
