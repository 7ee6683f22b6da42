class Probe:
    def reach(self, room):
        return 3
