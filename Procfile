release: bobbin migrate --no-embedded
web: bobbin serve --no-embedded
worker: bobbin worker --no-embedded
