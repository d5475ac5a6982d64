"""A tree's life: checking out, preparing, looking up, removing and restoring; scratch trees and spares."""
