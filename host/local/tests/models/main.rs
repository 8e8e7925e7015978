mod downloads;
mod folders;
mod published;
mod stand_in;
mod support;
