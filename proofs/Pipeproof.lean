import Pipeproof.Mve.Example
import Pipeproof.Soundness.Example
import Pipeproof.Soundness.Pieces
