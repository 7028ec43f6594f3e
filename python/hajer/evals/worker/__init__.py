"""The process that runs a provider or a script. Its Python may be as old as 3.8 and may lack Hajer.

So these modules use the standard library alone, and import each other by relative names.
"""
