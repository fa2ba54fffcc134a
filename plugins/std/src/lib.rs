//! Gale's stock components. They use only the public plugin API.
