"""Private evaluation of decision trees and their ensembles. `roles` has the protocol."""
