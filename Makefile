DATA ?= data
LISTEN ?= 127.0.0.1:12100

.PHONY: run build test lint bench targets

run: build
	cargo run --release --locked --quiet -- serve --listen $(LISTEN) --data $(DATA)

build: targets
	cargo build --release --locked

test: targets
	tests/with-services cargo test --workspace --locked --no-fail-fast

lint: targets
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --locked --target wasm32-wasip2 -p pooka-plugin-sdk -p 'fixture-*' -- -D warnings
	tests/with-services --python-only ruff check .

bench: targets
	tests/with-services --python-only cargo bench --locked

# A toolchain file would not add these where rustup's automatic install is off.
targets:
	rustup target add wasm32-wasip2 wasm32-unknown-unknown
