# Requires signed health from the example daemon in operator/evidence/examples/maild.rs.
# Replace publicKey with your own. `nodevouch keygen health.key` creates a key and prints its public half.
apiVersion: nodevouch.dev/v1alpha1
kind: TrustBinding
metadata:
  name: maild
spec:
  daemon: maild
  healthContract: acme.maild.health.v1
  sourceRuntime: maild-{node}
  publicKey: RVHSl1WNW7HdjEw3oUIDnGj0D/blE/H3HEKHZjDqAIo=
  maxSilence: 15s
