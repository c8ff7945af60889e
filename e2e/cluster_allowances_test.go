package e2e

// allowance is a way in which -cluster departs from three nodes, three members and clients that never wait.
type allowance int

const (
	loneOnly    allowance = iota // the test is skipped
	oneNode                      // which holds all members
	oneMember                    // which the clients of all three nodes use
	stepwise                     // before a client writes, it waits until the outboxes are empty
	assignedIDs                  // the gateway picks the client ids that the test leaves out
)

// clusterAllowances has every test that gets one, with the limit of a cluster that is the reason.
// docs/cluster.md states those limits, and cluster_crossing_test.go checks what holds across members.
var clusterAllowances = []struct {
	allowance allowance
	reason    string
	tests     []string
}{
	{loneOnly, "it works on the data directory, which a node does not have", []string{
		"TestABackupGoesThroughPipes", "TestABackupOfVersion1ImportsWhole", "TestAnImportThatIsKilledLeavesNoEmptyStore",
		"TestAStoreOfFormat1OpensWhole", "TestAStoreOfFormat2OpensWhole", "TestAStoreOfFormat3OpensWhole",
		"TestAStoreWithRecordsOfBothFormatsOpensWhole", "TestCopyOfAStoppedStoreIsABackup",
		"TestDamageAtEitherEndOfAStoppedStoreIsReported", "TestDamageStopsStartUpUntilItIsSalvaged",
		"TestDefaultStoreSizeRefusesBeforeTheDiskIsFull", "TestExportAndImportHarmNothing",
		"TestExportOfABusyGatewayHoldsAllThatWasAcknowledgedBefore", "TestFullDiskLosesNothingAndRecoversByItself",
		"TestRecoveringGatewayIsAliveAndCanBeStopped", "TestSalvageKeepsControlsAndNamesWhatUnitsAndLinksHaveLost",
		"TestStartUpFailureIsOneClearLine", "TestTornLastWriteIsDropped",
	}},
	{loneOnly, "it traces the gateway's fsyncs, which in a cluster the NATS servers make", []string{"TestEveryPromiseFollowsAFinishedFsync"}},
	{loneOnly, "a cluster cannot have store.enabled: false", []string{
		"TestMQTTWithoutAStoreOffersOnlyQoS0", "TestRequestAndReplyNeedNoStore", "TestSTOMPWithoutAStoreServesOnlyDirectTraffic",
	}},

	{oneNode, "max_connections and max_memory are a node's", []string{
		"TestClientsThatStallInAFrameGiveWayToOneThatDoesNot",
		"TestMQTTLimitsConnections",
		"TestSilentConnectionsGiveWayToOnesThatSpeak",
		"TestSlowLoginsHoldUpNeitherOtherClientsNorTheStop",
		"TestSTOMPLimitsAreExactAndNamed",
		"TestSubscribersThatDoNotReadAreEndedAndLoseNothing",
	}},
	{oneNode, "each node reloads and stops by itself", []string{
		"TestACertificateAndItsKeyMayBeWrittenOneAfterTheOther",
		"TestAUserWhoIsRemovedFromTheFileIsDisconnected",
		"TestCertificatesRotateAndOnlyTheRevokedAreEnded",
		"TestChangesThatNeedARestartAreNamedAndTheRestApply",
		"TestDrainingGatewayIsAliveButNotReadyUntilASecondSignal",
		"TestEachTriggerReloads",
	}},
	{oneNode, "the rig has no certificate with which to ask where the members are", []string{
		"TestAdminCommandsTrustTheConfiguredCertificateOrACA", "TestTheAdminPortRotatesItsCertificateAndRevokesCallers",
	}},
	{oneNode, "the dialect stompjms shares a temporary destination only on one node", []string{
		"TestStompJMSGetsAReplyOnAnotherOfItsConnections", "TestStompJMSLogsInAndAsksUnderPolicies",
	}},
	{oneNode, "its scripted peer counts connections, and a link reconnects when nodes that start together share out the members", []string{
		"TestADisconnectIsBlamedOnAMessageThatIsAloneInFlight",
		"TestAHangUpIsNotBlamedOnAnUnconfirmedSubscriptionThatWorks",
		"TestALinkDropsARepeatAtQoS2UnlessThePeerHasLostItsSession",
		"TestALinkKeepsToALimitThatIsLowerAfterAReconnect",
		"TestALinkKeepsToThePeersLimitOnPublishes",
		"TestALinkLetsNoMessageOvertakeOneAtQoS2",
		"TestALinkMakesDoWithOneConnection",
		"TestALinkSendsSinglyToAPeerThatIsFull",
		"TestALinkSpeaksSTOMP10",
		"TestALinkThatIsCutWithTwentyInFlightGoesOnInOrder",
		"TestAMessageOverMaxInboundSizeStaysWithThePeerAndStopsNoOther",
		"TestAMessageThatExpiresWhileThePeerIsFullIsNotSent",
		"TestAMessageThatItsRuleCannotNameIsNotLost",
		"TestAPeerThatDiesWhileItIsNotReadIsNoticed",
		"TestARequestGoesToAPeerThatConfirmsNoSubscription",
		"TestASubscriptionThatIsRefusedIsTriedAgainAndBlamesNoMessage",
		"TestAnACKOfSTOMP11NamesTheSubscriptionThatItsMessageDidNot",
		"TestAnERRORAboutAnOutageUsesUpNoRetry",
		"TestAnIgnoredMessageIsAcknowledgedInItsTurn",
		"TestAnOlderPeerThatHangsUpIsNamedAndBlamesNoMessage",
		"TestNoACKOfSTOMP10PassesAHeldMessage",
		"TestWhatAPeerSendsBadlyBecomesADeadLetter",
	}},

	{oneMember, "all or nothing holds within a member, and these publishers do not wait for another to say that it is full", []string{
		"TestAPublishNeedsRoomForAllItsDeadLetters",
		"TestADirectSubscriptionAtMaxDirectBytesFollowsTheRules",
		"TestAPeerThatIsFullCausesNoDeadLetter",
		"TestARefusalLeavesNoTraceAmongConcurrentPublishers",
		"TestControlsAProducerOverAThresholdIsSlowedAndOthersAreNot",
		"TestNothingIsAcceptedAfterARefusalThatCloses",
		"TestSTOMPFullBacklogRefusesOnlyAGuaranteedSend",
	}},
	{oneMember, "limits and quotas count on each member by itself", []string{
		"TestControlsAQuotaIsSharedByItsDestinations",
		"TestExplainAgreesOnTheOutcomeWhereNoSubscriberDecides",
		"TestFullStoreRefusesUntilItIsDrained",
		"TestMaxQueuesCountsThoseCreatedOnUse",
		"TestMQTTLimitsSessions",
		"TestTheDeadLetterQueueIsLimitedInAllAndForEachSource",
	}},
	{oneMember, "only a subscription's own member knows exactly when a publish has no subscriber", []string{
		"TestARefusedSubscriptionLeavesTheOthersWorking", "TestMQTTAnswersASTOMPRequest",
	}},

	{stepwise, "a subscription may pass its limit until the sender's member has heard that it is full", []string{
		"TestAFullGroupIsCoveredByAlldurOnlyIfDurable",
		"TestAFullGuaranteedSubscriptionFollowsTheRules",
		"TestALinkThatIsDownAndFullRefusesPublishes",
		"TestAPublishIsRefusedAfterSendTimeout",
		"TestAWaitingPublishIsLetInByAnyKindOfRoom",
		"TestEachAttributeIsInheritedByItself",
		"TestMaxBytesCountsUnacknowledgedMessages",
		"TestMQTTFullBacklogRefusesAPublishWithoutATrace",
		"TestOnlyAnAcceptedMessageUsesUpItsDedupID",
		"TestOnPermanentRefusal",
		"TestRiverGauges",
		"TestStrictOrderNeitherGivesUpNorOvertakes",
		"TestTheLogNamesTheSubscriptionToBlame",
		"TestTheMostStringentExampleStopsATopicForAnyFullSubscriber",
		"TestWhatACollectingQueueSetsGovernsItsOwnCopy",
	}},
	{stepwise, "there is no order between what different connections do", []string{
		"TestAGroupIsDurableIfAnyMemberAsked",
		"TestControls*", // they send each message on a new connection
		"TestDeadLettersAreSelectedByAllThatIsSet",
		"TestMQTTDirectSubscriptionLearnsWhatItMissedWhileAway",
		"TestNoRoute*PastAPolicy",
		"TestReplayIsAtomicThroughAKill",
		"TestSelectorsPickAlikeOnBothProtocols",
		"TestStompJMSGetsAReplyOnAnotherOfItsConnections",
	}},

	{assignedIDs, "they are its subject", []string{"TestMQTTAssignsClientIDs"}},
}
