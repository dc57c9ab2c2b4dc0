services:
  bobbin:
    build: .
    env_file: .env
    environment:
      DATABASE_URL: postgresql://bobbin@postgres/bobbin
      # Apart from the URL, the password needs no encoding.
      PGPASSWORD: &password "${POSTGRES_PASSWORD:?add POSTGRES_PASSWORD to .env}"
      BOBBIN_HOME: /data
      BOBBIN_HOST: 0.0.0.0
      PORT: "3000"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - downloads:/data
      # - ./bobbin.toml:/home/bobbin/bobbin.toml:ro
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    restart: unless-stopped
    # Running answers get time to finish or be handed over.
    stop_grace_period: 30s

  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: bobbin
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the server that first makes the database listens only on its socket.
      test: pg_isready --host 127.0.0.1 --username bobbin
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  downloads:
  postgres:
